"""A measured number with the values behind it, which give its error bar and paired differences."""

from typing import NamedTuple

import numpy as np
import scipy
from jaxtyping import Float

Samples = Float[np.ndarray, " rounds"]


class Estimate(NamedTuple):
    """The mean of one value per round or fold. In a result row it becomes `name` and `name_se`."""

    #: NaN for a round that does not count.
    samples: Samples
    #: 0 for independent rounds. For folds that share training rows, test rows / training rows.
    overlap: float = 0.0

    @property
    def counted(self) -> Samples:
        return self.samples[~np.isnan(self.samples)]

    @property
    def mean(self) -> float:
        return float(self.counted.mean()) if len(self.counted) else np.nan

    @property
    def error(self) -> float:
        """The standard error, √((1/J + overlap) s²) for J values (Nadeau and Bengio 2003)."""
        values = self.counted
        if len(values) < 2 or np.isinf(values).any():
            return np.nan
        return float(np.sqrt((1 / len(values) + self.overlap) * values.var(ddof=1)))

    @property
    def interval(self) -> tuple[float, float, float]:
        """The mean, half its 95% interval, and the p-value of its being 0."""
        mean, error, rounds = self.mean, self.error, len(self.counted)
        if np.isnan(error):
            return mean, np.nan, np.nan
        p = 2 * scipy.special.stdtr(rounds - 1, -abs(mean) / error) if error else float(mean == 0)
        return mean, margin(error, rounds), p

    def minus(self, other: Estimate) -> Estimate:
        """The difference of two means whose values are paired round by round.

        A round that only one of them counts adds its noise to that mean alone.
        """
        used = ~(np.isnan(self.samples) & np.isnan(other.samples))
        first, second = (
            np.nan_to_num(part.samples[used] - part.mean) * used.sum() / len(part.counted)
            for part in (self, other)
        )
        return Estimate(self.mean - other.mean + first - second, max(self.overlap, other.overlap))


def margin[T: (float, np.ndarray)](error: T, rounds: T) -> T:
    """Half the 95% interval, for a standard error that comes from this many rounds or folds."""
    return scipy.special.stdtrit(rounds - 1, 0.975) * error


def ratio(top: Samples, bottom: Samples) -> Estimate:
    """The ratio of two means, with each round's effect on it to first order as its value."""
    scale = Estimate(bottom).mean or np.nan
    value = Estimate(top).mean / scale
    return Estimate(value + (top - value * bottom) / scale)
