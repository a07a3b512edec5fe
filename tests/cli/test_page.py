import base64
import shlex
import sys
from html.parser import HTMLParser
from pathlib import Path

import jax
import pandas as pd
import pytest
from sklearn.datasets import load_iris

from jaxtrees.cli import run

BAYES, TREE = "sklearn.naive_bayes.GaussianNB", "sklearn.tree.DecisionTreeClassifier"
COMPARE = "study=compare study.folds=2 model=external"
MARKUP = "<script>$x^$</script>"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(Path(path).read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def test_one_call_returns_the_rows_and_a_page_whose_command_repeats_them(jaxtrees):
    frame = load_iris(as_frame=True).frame.rename(columns={"sepal width (cm)": MARKUP})
    results = run(f"{COMPARE} model._target_={BAYES},{TREE} data.target=target", table=frame)
    assert results["model._target_"].tolist() == [BAYES, BAYES, TREE, TREE]
    out = Path(results.attrs["out"])
    page = Page(out / "report.html")
    assert MARKUP in page.texts
    assert not page.tags & {"script", "link"}
    images = [base64.b64decode(link.removeprefix("data:image/png;base64,")) for link in page.links]
    assert sorted(images) == sorted(path.read_bytes() for path in out.glob("figures/*.png"))
    assert len(images) == 2
    assert "Paired differences" in page.texts
    (command,) = (text for text in page.texts if text.startswith("jaxtrees -m"))
    again = jaxtrees(" ".join(shlex.split(command)[1:]), "again")
    pd.testing.assert_series_equal(again["accuracy"], results["accuracy"])


def test_a_failed_job_is_on_the_page_beside_the_others_results(jaxtrees):
    with pytest.raises(RuntimeError, match="1 of 2 jobs did not finish: #0"):
        run(f"{COMPARE} data=iris model._target_={TREE} +model.max_depth=-1,2", out="a, b")
    assert set(pd.read_csv("a, b/results.csv")["model.max_depth"]) == {2}
    text = " ".join(Page("a, b/report.html").texts)
    assert "These results are partial" in text
    assert "The 'max_depth' parameter" in text


@pytest.mark.parametrize(
    ("command", "message"),
    [("data=wine +model.depht=2", "Did you mean"), ("data=vine", "wine"), ("--help", "shell")],
)
def test_a_mistake_in_python_is_a_value_error(jaxtrees, command, message):
    with pytest.raises(ValueError, match=message):
        run(command)
    assert not Path("results").exists()


def test_a_call_leaves_the_process_as_it_found_it(jaxtrees):
    Path("own_bayes.py").write_text("from sklearn.naive_bayes import GaussianNB as Bayes\n")
    before = list(sys.path), dict(jax.config.values)
    assert run(f"{COMPARE} data=iris model._target_=own_bayes.Bayes")["accuracy"].min() > 0.9
    assert (sys.path, dict(jax.config.values)) == before
