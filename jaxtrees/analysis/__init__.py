"""Why an ensemble works, measured from its trees' predictions. See docs/analysis.md."""

lazy from jaxtrees.analysis.bags import in_bag_counts
lazy from jaxtrees.analysis.decomposition import Decomposition, decompose
lazy from jaxtrees.analysis.diversity import root_shares, tree_agreement
lazy from jaxtrees.analysis.groups import correlated_groups
lazy from jaxtrees.analysis.importance import (
    Importance,
    oob_permutation_importance,
    permutation_importance,
)
lazy from jaxtrees.analysis.jackknife import Jackknife, infinitesimal_jackknife
lazy from jaxtrees.analysis.oob import OutOfBag, out_of_bag
lazy from jaxtrees.analysis.prefixes import prefix_errors, prefix_predictions
lazy from jaxtrees.analysis.strength import StrengthCorrelation, strength_correlation
lazy from jaxtrees.analysis.variance import VarianceComponents, variance_components

__all__ = [
    "Decomposition",
    "Importance",
    "Jackknife",
    "OutOfBag",
    "StrengthCorrelation",
    "VarianceComponents",
    "correlated_groups",
    "decompose",
    "in_bag_counts",
    "infinitesimal_jackknife",
    "oob_permutation_importance",
    "out_of_bag",
    "permutation_importance",
    "prefix_errors",
    "prefix_predictions",
    "root_shares",
    "strength_correlation",
    "tree_agreement",
    "variance_components",
]
