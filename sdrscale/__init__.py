"""Sufficient dimension reduction: the few combinations of X that carry all it says about y."""

import lazy_loader

from sdrscale.version import __version__ as __version__

# The public names are listed in __init__.pyi, and each is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
