"""Columns that are permuted together."""

from collections.abc import Iterable, Mapping
from numbers import Integral

import numpy as np
import pandas as pd
import scipy
from jaxtyping import Int

from jaxtrees.analysis.forests import FittedForest, voters_of
from jaxtrees.base.arguments import non_negative
from jaxtrees.base.types import TableLike

#: Lists of columns' names or positions, with or without a name for each list.
Groups = Mapping[str, Iterable[str | int]] | Iterable[Iterable[str | int]]


def correlated_groups(
    forest: FittedForest, X: TableLike, threshold: float = 0.7
) -> list[list[int]]:
    """Find groups of correlated numeric columns, for `permutation_importance` to shuffle together.

    Two columns are linked if their absolute Spearman correlation is at least `threshold`. A group
    holds all the columns that a chain of links connects.

    Parameters
    ----------
    forest : estimator
        A fitted jaxtrees random forest or extra trees.
    X : array-like or DataFrame of shape (n_rows, n_features)
        The rows on which the correlations are measured.
    threshold : float, default=0.7
        From 0 to 1.

    Returns
    -------
    list of list of int
        The columns' positions, for each group of two or more.

    Examples
    --------
    >>> from jaxtrees import RandomForestClassifier, analysis
    >>> X, y = [[i, i % 2] for i in range(20)], [0] * 10 + [1] * 10
    >>> forest = RandomForestClassifier(random_state=0).fit(X, y)
    >>> analysis.correlated_groups(forest, X)
    []
    >>> analysis.correlated_groups(forest, [[1, 9], [2, 5], [3, 4]])
    [[0, 1]]
    """
    voters_of(forest)  # Refuses any other model.
    non_negative("threshold", threshold, 1)
    numeric = np.flatnonzero(forest.schema_.levels == 0)
    ranks = pd.DataFrame(forest.encode(X)[:, numeric]).rank()
    count, group = scipy.sparse.csgraph.connected_components(
        ranks.corr().abs().to_numpy() >= threshold - 1e-12
    )
    members = (numeric[group == g].tolist() for g in range(count))
    return [columns for columns in members if len(columns) > 1]


def resolve(groups: Groups | None, names: list[str]) -> tuple[list[str], Int[np.ndarray, " cols"]]:
    """The groups' names, in the order of their first columns, and each column's group.

    A column that no group lists is a group of its own.
    """
    given = groups.items() if isinstance(groups, Mapping) else ((None, g) for g in groups or ())
    # A group is known by its first column, which `leader` gives for every column.
    leader, titles, taken = np.arange(len(names)), dict(enumerate(names)), set()
    for title, columns in given:
        if isinstance(columns, str) or not isinstance(columns, Iterable):
            raise ValueError(f"Each of groups must be a list of columns, not {columns!r}.")
        places = [_place(column, names) for column in columns]
        if not places:
            raise ValueError("groups holds an empty group.")
        for place in places:
            if place in taken:
                raise ValueError(f"groups lists the column {names[place]!r} twice.")
            taken.add(place)
        leader[places] = min(places)
        titles[min(places)] = " + ".join(names[j] for j in places) if title is None else str(title)
    leaders, group = np.unique(leader, return_inverse=True)
    return [titles[j] for j in leaders.tolist()], group.astype(np.int32)


def _place(column: object, names: list[str]) -> int:
    if isinstance(column, str) and column in names:
        return names.index(column)
    if (
        isinstance(column, Integral)
        and not isinstance(column, bool)
        and column in range(len(names))
    ):
        return int(column)
    raise ValueError(f"groups names {column!r}, which is no column of X.")
