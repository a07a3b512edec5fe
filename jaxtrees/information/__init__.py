"""Entropy and its relatives, in bits by default.

The functions here take raw data. `information.tables` has the same measures for count or
probability tables, under `jit` and `vmap`.
"""

lazy from jaxtrees.information import tables
lazy from jaxtrees.information.continuous import (
    conditional_differential_entropy,
    continuous_mutual_information,
    differential_entropy,
)
lazy from jaxtrees.information.discrete import (
    conditional_entropy,
    entropy,
    gain_ratio,
    gini,
    joint_entropy,
    kl_divergence,
    mutual_information,
)
lazy from jaxtrees.information.scores import mutual_info_matrix, mutual_info_scores
lazy from jaxtrees.information.thresholds import ThresholdGains, threshold_gains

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
