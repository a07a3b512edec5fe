"""Score a model on splits that depend only on the data and the seed. See docs/compare.md."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Int
from sklearn.base import clone

from jaxtrees.base.arguments import as_int, non_negative
from jaxtrees.datasets import Data, File, Generated, Labelled
from jaxtrees.evaluation import external
from jaxtrees.evaluation.answers import answer_out_of_bag, answer_test_rows, check_out_of_bag
from jaxtrees.evaluation.checks import check_settings
from jaxtrees.evaluation.folds import Folds, Rows
from jaxtrees.evaluation.grids import settings_of
from jaxtrees.evaluation.metrics import CLASSIFICATION, METRICS, REGRESSION, Answers
from jaxtrees.evaluation.models import Estimator, Model
from jaxtrees.evaluation.pairing import PAIRED_COLUMNS, differences, mean_ranks, named, over_folds
from jaxtrees.evaluation.plots import Plot
from jaxtrees.evaluation.results import Results
from jaxtrees.evaluation.splits import Kind, Split, Splitter
from jaxtrees.evaluation.study import Findings, Overview, Progress, Study, quiet
from jaxtrees.evaluation.timing import Stopwatch
from jaxtrees.studies.predict import PREDICTIONS_FILE

#: Beyond this, a panel of pairs would be too long to read.
_MOST_PAIRS = 28


class _Plan(NamedTuple):
    table: Labelled
    #: The folds, then the test set if there is one.
    splits: list[Split]
    #: The folds within each split's training rows. Empty unless folds are to tune something.
    inner: list[Split]
    estimator: Estimator
    settings: list[dict[str, Any]]
    metric: str
    #: The class whose recall is reported, if there are two.
    positive: int
    seed: int

    @property
    def trials(self) -> list[Split]:
        """What each setting is fitted to. Without inner folds, it is judged out of bag."""
        return self.inner or (self.splits if len(self.settings) > 1 else [])

    def candidate(self, index: int) -> Estimator:
        return clone(self.estimator).set_params(**self.settings[index])

    def scores(self, answers: Answers, rows: Rows) -> dict[str, float]:
        return answers.scores(self.table.y[rows], self.table.n_classes, self.positive)


@dataclass(frozen=True, kw_only=True)
class CompareStudy(Study):
    """Cross-validate one model. A sweep over models is paired split by split."""

    name: str = "compare"
    folds: int = 5
    repeats: int = 1
    #: A column whose equal values must not be on both sides of a split.
    groups: str | None = None
    #: A column that orders the rows. Models are then tested only on later rows.
    time: str | None = None
    #: The share of rows kept out of cross-validation and tuning, and scored once.
    test_size: float = 0.0
    grid: dict[str, Any] | None = None
    #: The most settings that any model may try.
    budget: int = 10
    #: What settings are judged on: inner "folds", or a forest's "oob" rows.
    tuning: str = "folds"
    inner_folds: int = 3
    #: What tuning and the figures go by. None takes accuracy, or mse.
    metric: str | None = None
    #: Whether to score each model on its own training rows too.
    train_scores: bool = False
    #: The class whose recall is reported, of two. None takes the later in sorted order.
    positive: str | float | None = None

    def check(self, data: Data, model: Model) -> dict[str, Any]:
        plan = self._plan(data, model, 0)
        return (
            external.resolve(model, bool(plan.table.n_classes)).params | plan.estimator.get_params()
        )

    def run(self, data: Data, model: Model, seed: int = 0, progress: Progress = quiet) -> Findings:
        """One row per split."""
        plan, done = self._plan(data, model, seed), count(1)
        fitting, tuning = Stopwatch(), Stopwatch()
        table, splits = plan.table, plan.splits
        steps = len(plan.trials) * len(plan.settings) + len(splits)
        chosen = _tune(plan, tuning, lambda: progress(next(done), steps))
        answers = {}
        for index in np.unique(chosen):
            places = np.flatnonzero(chosen == index)
            own = [splits[place] for place in places]
            if self.train_scores:
                own = [Split(train, np.concatenate([test, train])) for train, test in own]
            answered = answer_test_rows(plan.candidate(index), table, own, seed, fitting)
            for place, (found, _) in zip(places.tolist(), answered, strict=True):
                answers[place] = found
                progress(next(done), steps)
        numbers = data.frame.index.to_numpy() if isinstance(data, File) else np.arange(len(table.y))
        actual = table.y if table.classes is None else table.classes[table.y]
        rows, predictions = [], []
        for place, split in enumerate(splits):
            name = {"split": place, "part": "cv" if place < self.folds * self.repeats else "test"}
            held = len(split.test)
            found, seen = (answers[place].part(s) for s in (slice(held), slice(held, None)))
            training = plan.scores(seen, split.train) if self.train_scores else {}
            rows.append(
                {
                    **name,
                    "n_train": len(split.train),
                    "n_test": len(split.test),
                    **plan.scores(found, split.test),
                    **{f"train_{metric}": score for metric, score in training.items()},
                    "metric": plan.metric,
                    "n_settings": len(plan.settings),
                    "chosen": json.dumps(plan.settings[chosen[place]], default=repr),
                    # Splits that share a batch have no times of their own.
                    "fit_seconds": fitting.working / len(splits),
                    "tune_seconds": tuning.working / len(splits),
                    "compile_seconds": (fitting.compiling + tuning.compiling) / len(splits),
                }
            )
            lines = found.table(numbers[split.test], actual[split.test], table.classes)
            predictions.append(pd.DataFrame(name, lines.index).join(lines))
        lines = pd.concat(predictions)
        lines = data.identified(lines, data.raw) if isinstance(data, File) else lines
        return Findings(rows, {PREDICTIONS_FILE: lines})

    @classmethod
    def overview(cls, results: Results) -> Overview:
        table, lines = named(results), []
        times = ["fit", "tune", "compile"] if table["tune_seconds"].any() else ["fit", "compile"]
        for (problem, contender), rows in table.groupby(["problem", "contender"], sort=False):
            folds, test = rows[rows["part"] == "cv"], rows[rows["part"] == "test"]
            mean, half, _ = over_folds(folds["score"], folds)
            line = {"data": problem, "model": contender, "metric": rows["metric"].iloc[0]}
            line["folds, ±95%"] = f"{mean:.4g} ±{float(f'{half:.2g}'):g}"
            line |= {"test set": test["score"].mean()} if len(test) else {}
            lines.append(line | {f"{t}, s": f"{rows[f'{t}_seconds'].sum():.2f}" for t in times})
        summed = pd.DataFrame(lines)
        return Overview(summed, {name: name for name in summed}, names=2, swept=False)

    @classmethod
    def plots(cls, results: Results) -> Iterator[Plot]:
        if key := _curve_key(results):
            yield _curve(results, key)
            return
        table = named(results)
        table["problem"] += ": " + table["metric"].map(_axis)
        yield Plot(
            name="compare_scores",
            caption="Each model's mean score. The bars are corrected for any overlap of folds.",
            kind="intervals",
            x="contender",
            y={"score": "score"},
            series="scored on",
            panels="problem",
            sweep="none",
            table=table.assign(
                **{"scored on": table["part"].map({"cv": "folds", "test": "test set"})}
            ),
        )
        pairs = differences(table).groupby("problem", sort=False).head(_MOST_PAIRS)
        yield Plot(
            name="compare_differences",
            caption="How two models differ on the same folds. A bar across 0 decides nothing.",
            kind="intervals",
            x="pair",
            y={"difference": "difference"},
            panels="problem",
            sweep="none",
            table=pairs.assign(
                pair=[f"{a} − {b}" for a, b in pairs[["first", "second"]].to_numpy()]
            ),
        )

    @classmethod
    def tables(cls, results: Results) -> dict[str, pd.DataFrame]:
        table = named(results)
        metrics = [metric for metric in METRICS if metric in table]
        means = table.groupby(["problem", "contender", "part"], sort=False)[metrics].mean()
        tables = {"mean_scores": means.reset_index().rename(columns={"contender": "model"})}
        pairs, ranks = differences(table)[PAIRED_COLUMNS], mean_ranks(table)
        if len(pairs):
            tables["paired_differences"] = pairs
            if ranks["problems"].max() > 1:
                tables["mean_ranks"] = ranks
        return tables

    def _plan(self, data: Data, model: Model, seed: int) -> _Plan:
        as_int("study.folds", self.folds, 2)
        as_int("study.inner_folds", self.inner_folds, 2)
        if self.tuning not in ("folds", "oob"):
            raise ValueError(f"study.tuning must be folds or oob, not {self.tuning!r}.")
        if self.tuning == "oob" and (self.groups, self.time) != (None, None):
            raise ValueError("Out-of-bag rows ignore groups and time, so set study.tuning=folds.")
        if not isinstance(self.train_scores, bool):
            raise ValueError(f"study.train_scores is true or false, not {self.train_scores!r}.")
        if as_int("study.repeats", self.repeats, 1) > 1 and self.time is not None:
            raise ValueError("Time-ordered folds are always the same, so study.repeats must be 1.")
        table, splitter = self._table(data, seed)
        splits, classify = self._splits(data, splitter), table.classes is not None
        estimator = external.resolve(model, classify).build(classify)
        budget = as_int("study.budget", self.budget, 1)
        settings = settings_of(self.grid, model.name, list(estimator.get_params()), budget, seed)
        tuned = splits if len(settings) > 1 and self.tuning == "folds" else []
        inner = [fold for split in tuned for fold in splitter.folds(split.train, self.inner_folds)]
        metrics = list(CLASSIFICATION if classify else REGRESSION)
        metric = self.metric or metrics[0]
        if metric not in metrics:
            raise ValueError(f"For this data, study.metric is one of {metrics}, not {metric!r}.")
        if metric in ("auc", "log_loss") and not hasattr(estimator, "predict_proba"):
            raise ValueError(f"study.metric={metric} needs probabilities, which this model lacks.")
        plan = _Plan(table, splits, inner, estimator, settings, metric, self._positive(table), seed)
        least = min(len(split.train) for split in splits + inner)
        for index in range(len(settings)):
            check_settings(plan.candidate(index), least, table.X.shape[1], plan.table.n_classes)
            if plan.trials and not inner:
                check_out_of_bag(
                    plan.candidate(index), least, table.X.shape[1], plan.table.n_classes
                )
        return plan

    def _table(self, data: Data, seed: int) -> tuple[Labelled, Splitter]:
        if self.groups is not None and self.time is not None:
            raise ValueError("Set study.groups or study.time, not both.")
        column = self.time if self.groups is None else self.groups
        if column is not None:
            table, unit = self._units(data, str(column))
        else:
            if isinstance(data, Generated):
                rows = self._fresh_fold(data) * self.folds * self.repeats + data.n_train
                table = Folds.of(replace(data, n_train=rows), 1, seed).table
            else:
                table = data.table
            unit = np.arange(len(table.y))
        kind: Kind = "shuffled" if column is None else "time" if self.groups is None else "grouped"
        return table, Splitter(kind, unit, None if table.classes is None else table.y, seed)

    def _fresh_fold(self, data: Generated) -> int:
        """The rows of a generator's fold: `n_train`, and as many more as a table would hold out."""
        return -(-data.n_train * self.folds // (self.folds - 1))

    def _units(self, data: Data, name: str) -> tuple[Labelled, Int[np.ndarray, " rows"]]:
        """The table, and each row's group or rank in time. A group is never a feature."""
        if not isinstance(data, File):
            raise ValueError("study.groups and study.time name a column of a file (data=file).")
        data.require([name], data.raw.columns)
        column = data.complete(data.typed(data.raw[[name]])[name])
        if self.groups is None and column.dtype.kind not in "iufMm":
            raise ValueError(f"study.time needs numbers or dates, and {name!r} holds text.")
        table = data.table if self.groups is None else Labelled.of(*data.examples(without=[name]))
        return table, pd.factorize(column, sort=True)[0]

    def _splits(self, data: Data, splitter: Splitter) -> list[Split]:
        rows: Rows = np.arange(len(splitter.unit))
        share = non_negative("study.test_size", self.test_size, 0.9)
        if share and data.n_test:
            raise ValueError("Set study.test_size or data.n_test, not both.")
        if isinstance(data, Generated):
            # Every split has rows of its own, so that the splits are independent.
            ends = self._fresh_fold(data) * np.arange(1, self.folds * self.repeats + 1)
            blocks = np.split(rows, ends)
            return [Split(block[: data.n_train], block[data.n_train :]) for block in blocks]
        held = data.n_test or int(np.ceil(share * len(rows)))
        if held >= len(rows):
            raise ValueError(f"data.n_test is {held}, and the table has {len(rows)} rows.")
        final = [splitter.hold_out(rows, held)] if held else []
        folds = splitter.folds(final[0].train if final else rows, self.folds, self.repeats)
        most = max(len(split.train) for split in folds)
        if (data.n_train or most) > most:
            raise ValueError(f"data.n_train is {data.n_train}, and the folds allow at most {most}.")
        return [splitter.thin(split, data.n_train) for split in folds + final]

    def _positive(self, table: Labelled) -> int:
        if self.positive is None:
            return 1
        names = [] if table.classes is None else [str(label) for label in table.classes]
        if len(names) != 2 or str(self.positive) not in names:
            raise ValueError(f"study.positive picks one of two classes. The data has {names[:10]}.")
        return names.index(str(self.positive))


def _tune(plan: _Plan, watch: Stopwatch, step: Callable[[], None]) -> Int[np.ndarray, " splits"]:
    """The best setting for each split, judged within its training rows. Ties go to the first."""
    if not plan.trials:
        return np.zeros(len(plan.splits), int)
    scores = np.zeros((len(plan.settings), len(plan.trials)))
    judge = answer_test_rows if plan.inner else answer_out_of_bag
    for index, own in enumerate(scores):
        trials = judge(plan.candidate(index), plan.table, plan.trials, plan.seed, watch)
        for place, (found, rows) in enumerate(trials):
            own[place] = plan.scores(found, rows)[plan.metric] * METRICS[plan.metric]
            step()
    by_split = scores.reshape(len(scores), len(plan.splits), -1)
    # A fold that cannot define the metric counts for no setting, but a setting that fails loses.
    undefined = np.isnan(by_split).all(0)
    if undefined.all(1).any():
        raise ValueError(f"No inner fold has the rows to define study.metric={plan.metric}.")
    return np.where(undefined, 0, np.where(np.isnan(by_split), -np.inf, by_split)).sum(2).argmax(0)


def _curve_key(results: Results) -> str | None:
    """The swept number with the most values, if it has enough of them for a curve."""
    table = results.table
    keys = [key for key in results.swept if key != "seed" and results.is_quantity(key)]
    key = max(keys, key=lambda k: table[k].nunique(), default=None)
    return key if key and table[key].nunique() > 2 and table["metric"].nunique() == 1 else None


def _curve(results: Results, key: str) -> Plot:
    table = named(results._replace(swept=[other for other in results.swept if other != key]))
    metric, values = table["metric"].iloc[0], table[key]
    measures = {"held-out folds": metric, "training rows": f"train_{metric}"}
    return Plot(
        name="compare_curve",
        caption=f"The mean score against {key}. The bars are corrected for any overlap of folds.",
        x=key,
        y={name: column for name, column in measures.items() if column in table},
        y_label=_axis(metric),
        series="contender",
        panels="problem" if table["problem"].nunique() > 1 else None,
        sweep="none",
        table=table,
        rows="part == 'cv'",
        log=["x"] if 0 < 30 * values.min() <= values.max() else [],
    )


def _axis(metric: str) -> str:
    return f"{metric.replace('_', ' ')} ({'higher' if METRICS[metric] > 0 else 'lower'} is better)"
