"""A tree in words: one IF-THEN rule per leaf, or an indented outline."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from jaxtrees.columns import MISSING_LEVEL, Column, Schema
from jaxtrees.trees.nodes import Nodes


@dataclass(frozen=True)
class Interval:
    """`low < x <= high`, and a missing value if `missing`."""

    column: Column
    low: float
    high: float
    missing: bool

    def __and__(self, other: Interval) -> Interval:
        low, high = max(self.low, other.low), min(self.high, other.high)
        return Interval(self.column, low, high, self.missing and other.missing)

    def __str__(self) -> str:
        name = _name(self.column.name)
        if self.low >= self.high:
            return f"{name} is missing"
        if self.high == math.inf:
            text = (
                f"{name} is known" if self.low == -math.inf else f"{name} > {self._bound(self.low)}"
            )
        else:
            text = f"{name} <= {self._bound(self.high)}"
            text = text if self.low == -math.inf else f"{self._bound(self.low)} < {text}"
        return f"({text} or missing)" if self.missing else text

    def rounded(self) -> Interval:
        """With bounds of 12 digits, for pictures."""
        if self.column.kind != "number":
            return self
        return replace(self, low=float(f"{self.low:.12g}"), high=float(f"{self.high:.12g}"))

    def _bound(self, value: float) -> str:
        """Every digit that matters. Times are whole microseconds, so flooring changes no answer."""
        if self.column.kind == "number":
            return repr(value)
        if self.column.kind == "duration":
            return repr(str(np.timedelta64(math.floor(value), "us").item()))
        date = np.datetime64(math.floor(value), "us")
        return repr(str(np.datetime_as_string(date, "auto")) + "Z" * self.column.zoned)


@dataclass(frozen=True)
class Membership:
    """The level is one of `codes`, or if `negated` anything else, a new level included."""

    column: Column
    codes: frozenset[int]
    negated: bool

    def __and__(self, other: Membership) -> Membership:
        if self.negated and other.negated:
            return Membership(self.column, self.codes | other.codes, True)
        kept, test = (other, self) if self.negated else (self, other)
        codes = kept.codes - test.codes if test.negated else kept.codes & test.codes
        return Membership(self.column, codes, False)

    def __str__(self) -> str:
        name, levels = _name(self.column.name), self.column.levels
        words = [
            "missing" if c == MISSING_LEVEL else _literal(levels[c - 1])
            for c in sorted(self.codes, key=lambda code: code or math.inf)
        ]
        if words == ["missing"]:
            return f"{name} is {'known' if self.negated else 'missing'}"
        if len(words) == 1:
            return f"{name} {'!=' if self.negated else '='} {words[0]}"
        return f"{name} {'not in' if self.negated else 'in'} {{{', '.join(words)}}}"


Condition = Interval | Membership


class Rule(NamedTuple):
    """The path to one node, with one condition per column."""

    conditions: tuple[Condition, ...]
    #: A class label, or a number.
    prediction: object
    #: The training rows in the node, and the share of their weight that has the predicted class.
    support: int
    confidence: float | None
    node: int

    @property
    def outcome(self) -> str:
        confidence = "" if self.confidence is None else f", confidence {self.confidence:.3g}"
        return f"{_literal(self.prediction)} (support {self.support}{confidence})"

    def __str__(self) -> str:
        return f"IF {' AND '.join(map(str, self.conditions)) or 'true'} THEN {self.outcome}"


class Rules(list[Rule]):
    """One rule per leaf. With its `fallbacks`, exactly one applies to any row."""

    #: For the levels that a multiway split did not meet in training.
    fallbacks: list[Rule]

    def __str__(self) -> str:
        heading = ["# For levels that a split did not meet in training:"] * bool(self.fallbacks)
        return "\n".join(map(str, [*self, *heading, *self.fallbacks]))


@dataclass(frozen=True)
class Reader:
    """One tree with the names of its columns, levels and classes."""

    nodes: Nodes
    schema: Schema
    classes: np.ndarray | None

    def rules(self) -> Rules:
        nodes, rules = self.nodes, Rules()
        rules.fallbacks, leaf, unlisted = [], nodes.is_leaf, nodes.answers_unlisted
        # The merged conditions of each ancestor of the current node.
        path: list[dict[int, Any]] = [{}]
        for node, parent in enumerate(nodes.parent.tolist()):
            if parent >= 0:
                del path[nodes.depth[node] :]
                path.append(_narrow(path[-1], int(nodes.feature[parent]), self.condition(node)))
            if leaf[node]:
                rules.append(self.rule(node, tuple(path[-1].values())))
            elif unlisted[node]:
                merged = _narrow(path[-1], int(nodes.feature[node]), self._unlisted(node))
                rules.fallbacks.append(self.rule(node, tuple(merged.values())))
        return rules

    def outline(self, max_depth: int | None = None) -> Iterator[str]:
        """A line per node. A leaf, or a node whose children are cut off, shows its prediction."""
        nodes, leaf = self.nodes, self.nodes.is_leaf
        for node, depth in enumerate(nodes.depth.tolist()):
            ends = leaf[node] or depth == max_depth
            if (max_depth is not None and depth > max_depth) or (depth == 0 and not ends):
                continue
            test = f"{'|   ' * (depth - 1)}{self.condition(node)}" if depth else "true"
            yield (
                f"{test}: {self.rule(node).outcome}{'' if leaf[node] else ' ...'}" if ends else test
            )

    def rule(self, node: int, conditions: tuple[Condition, ...] = ()) -> Rule:
        value, support = self.nodes.value[node], int(self.nodes.rows[node])
        if self.classes is None:
            return Rule(conditions, float(value), support, None, node)
        label = self.classes[value.argmax()]
        label = label.item() if isinstance(label, np.number | np.str_ | np.bool_) else label
        return Rule(conditions, label, support, float(value.max()), node)

    def condition(self, node: int) -> Condition:
        """What leads from a node's parent to it."""
        nodes, parent = self.nodes, int(self.nodes.parent[node])
        column, default = self.schema.columns[nodes.feature[parent]], bool(nodes.default[node])
        if column.kind == "category":
            return (
                self._unlisted(parent)
                if default
                else Membership(column, frozenset(nodes.levels_of(node)), False)
            )
        threshold = float(nodes.threshold[parent])
        low, high = (-math.inf, threshold) if node == parent + 1 else (threshold, math.inf)
        return Interval(column, low, high, default)

    def _unlisted(self, split: int) -> Membership:
        """The condition for the levels that no child of a split lists."""
        listed = (
            code for child in self.nodes.children(split) for code in self.nodes.levels_of(child)
        )
        return Membership(self.schema.columns[self.nodes.feature[split]], frozenset(listed), True)


def _narrow(conditions: dict[int, Any], feature: int, new: Condition) -> dict[int, Any]:
    """The conditions by feature, with one more merged in. Those on a feature are of one class."""
    return conditions | {feature: conditions[feature] & new if feature in conditions else new}


def _name(name: str) -> str:
    """A name that could be misread is quoted, with its odd characters escaped."""
    return name if name.isidentifier() and name not in ("IF", "AND", "THEN", "true") else repr(name)


def _literal(value: object) -> str:
    return repr(value if isinstance(value, str | int | float) else str(value))
