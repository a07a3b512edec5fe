"""Entropy and its relatives, in bits by default.

The functions here take raw data. `information.tables` has the same measures for count or
probability tables, under `jit` and `vmap`.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
