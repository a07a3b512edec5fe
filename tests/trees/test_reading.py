import ast
import re
from itertools import pairwise

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from tables import mixed, tennis

from jaxtrees import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier

TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[<!]=|[(){},<>=]|[^\s(){},]+""")


def holds(words, X):
    """Apply one printed condition to a table."""
    if words[0] == "(":
        return holds(words[1:-3], X) | column_of(words[1:], X).isna()
    if words[1] == "<":
        return holds([words[2], ">", words[0]], X) & holds(words[2:], X)
    x, operator = column_of(words, X), words[1]
    if operator == "is":
        return x.isna() == (words[2] == "missing")
    if operator in ("<=", ">"):
        bound = ast.literal_eval(words[2])
        return (x <= bound if operator == "<=" else x > bound).fillna(False).astype(bool)
    listed = [w for w in words[2:] if w not in ("in", "{", "}", ",")]
    found = x.astype(object).isin([ast.literal_eval(w) for w in listed if w != "missing"])
    return (found | (x.isna() & ("missing" in listed))) == (operator in ("=", "in"))


def column_of(words, X):
    name = words[2] if words[1] == "<" else words[0]
    return X[ast.literal_eval(name) if name[0] in "'\"" else name]


def apply_as_printed(text, X):
    answers = [[] for _ in range(len(X))]
    for words in (TOKEN.findall(line) for line in text.split("\n") if line.startswith("IF ")):
        cuts = [i for i, word in enumerate(words) if word in ("IF", "AND", "THEN")]
        matches = [holds(words[a + 1 : b], X) for a, b in pairwise(cuts)]
        for row in np.flatnonzero(np.all(matches, 0)):
            answers[row].append(ast.literal_eval(words[cuts[-1] + 1]))
    return answers


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(),
        DecisionTreeRegressor(min_samples_leaf=4),
        C45Classifier(confidence=None),
        ID3Classifier(),
    ],
    ids=lambda m: type(m).__name__,
)
def test_exactly_one_printed_rule_gives_each_prediction(model):
    (X, y), (fresh, _) = mixed(0), mixed(1, levels="abxy")
    columns = X.columns[1:4] if isinstance(model, ID3Classifier) else X.columns
    model.fit(
        X[columns], y if isinstance(model, DecisionTreeRegressor) else np.where(y > 2, "it's", "no")
    )
    both = pd.concat([X, fresh], ignore_index=True)[columns]
    rules = model.rules()
    assert apply_as_printed(str(rules), both) == [[p] for p in model.predict(both).tolist()]
    assert sum(rule.support for rule in rules) == len(X)


def test_conditions_merge_and_keep_every_digit():
    X = pd.DataFrame({"day": [20250303, 20250304, 20250305]})
    rule = DecisionTreeClassifier().fit(X, [0, 1, 0]).rules()[1]
    assert str(rule) == "IF 20250303.5 < day <= 20250304.5 THEN 1 (support 1, confidence 1)"


def test_a_tree_of_one_leaf():
    tree = DecisionTreeRegressor().fit([[1], [2]], [3, 3])
    assert str(tree.rules()) == "IF true THEN 3.0 (support 2)"
    assert tree.to_text() == "true: 3.0 (support 2)"
    assert tree.decision_path([[5]]).toarray().tolist() == [[1]]


def test_dot_keeps_odd_text_inside_its_quotes():
    X, y = mixed(0)
    dot = C45Classifier(confidence=None).fit(X, np.where(y > 2, '"]; evil [', "\\")).to_dot()
    skeleton = re.sub(r'"(?:[^"\\]|\\.)*"', "Q", dot).splitlines()[2:-1]
    assert all(
        re.fullmatch(r"  \d+ (\[label=Q, fillcolor=Q|-> \d+ \[label=Q)\];", line)
        for line in skeleton
    )
    assert len(skeleton) > 20


def test_the_drawing_has_a_box_per_node_and_no_mathtext():
    X, y = tennis()
    ax = ID3Classifier().fit(X.rename(columns={"outlook": "$x^$"}), y).plot()
    ax.figure.canvas.draw()
    assert len(ax.texts) == 8
    assert "'$x^$' = 'rain'" in ax.texts[2].get_text()
    plt.close(ax.figure)


def test_the_boundary_shows_the_models_regions(rng):
    X = pd.DataFrame(rng.uniform(-1, 1, (200, 3)), columns=["a", "$b^$", "c"])
    y = np.where(X["c"] > 0, "$up^$", "_down")
    ax = DecisionTreeClassifier().fit(X, y).plot_boundary(X, y, features=("$b^$", "c"))
    ax.figure.canvas.draw()
    regions = ax.collections[0].get_array()
    assert (set(regions[0]), set(regions[-1])) == ({1}, {0})
    labels = [text.get_text().strip().replace("\\$", "$") for text in ax.get_legend().get_texts()]
    assert labels == ["$up^$", "_down"]
    assert ax.get_legend().get_window_extent().x0 > ax.get_window_extent().x1
    plt.close(ax.figure)
