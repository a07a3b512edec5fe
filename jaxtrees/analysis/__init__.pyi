# The public names. `__init__.py` reads this file, and imports each on first use.

from .bags import in_bag_counts
from .decomposition import Decomposition, decompose
from .diversity import root_shares, tree_agreement
from .groups import correlated_groups
from .importance import (
    Importance,
    oob_permutation_importance,
    permutation_importance,
)
from .jackknife import Jackknife, infinitesimal_jackknife
from .oob import OutOfBag, out_of_bag
from .prefixes import prefix_errors, prefix_predictions
from .strength import StrengthCorrelation, strength_correlation
from .variance import VarianceComponents, variance_components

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
