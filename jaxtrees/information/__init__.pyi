# The public names. `__init__.py` reads this file, and imports each on first use.

from . import tables
from .continuous import (
    conditional_differential_entropy,
    continuous_mutual_information,
    differential_entropy,
)
from .discrete import (
    conditional_entropy,
    entropy,
    gain_ratio,
    gini,
    joint_entropy,
    kl_divergence,
    mutual_information,
)
from .scores import mutual_info_matrix, mutual_info_scores
from .thresholds import ThresholdGains, threshold_gains

__all__ = [
    "ThresholdGains",
    "conditional_differential_entropy",
    "conditional_entropy",
    "continuous_mutual_information",
    "differential_entropy",
    "entropy",
    "gain_ratio",
    "gini",
    "joint_entropy",
    "kl_divergence",
    "mutual_info_matrix",
    "mutual_info_scores",
    "mutual_information",
    "tables",
    "threshold_gains",
]
