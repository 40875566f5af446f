"""Sufficient dimension reduction: the few combinations of X that carry all it says about y."""

import importlib
import pkgutil
from typing import Any

import lazy_loader

from sdrscale import methods
from sdrscale.version import __version__ as __version__

# The names that editors and `dir` show are in __init__.pyi. Each is imported on first use.
_listed, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    """A method needs no listing: the class KthMoment is found in methods/kth_moment.py."""
    if name[:1].isupper() and name not in __all__:
        for file in pkgutil.iter_modules(methods.__path__):
            if file.name.replace("_", "") == name.lower():
                return getattr(importlib.import_module(f"{methods.__name__}.{file.name}"), name)
    return _listed(name)
