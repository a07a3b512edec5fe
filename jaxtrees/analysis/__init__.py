"""Why an ensemble works, measured from its trees' predictions. See docs/analysis.md."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
