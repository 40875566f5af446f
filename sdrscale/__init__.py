"""Sufficient dimension reduction: the few combinations of X that carry all it says about y."""

import importlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import lazy_loader

from sdrscale import methods
from sdrscale.version import __version__ as __version__

# The names that editors and `dir` show are in __init__.pyi. Each is imported on first use.
_listed, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    """A method needs no listing: the class KthMoment is found in kth_moment.py, in any family."""
    if name[:1].isupper() and name not in __all__:
        for folder in methods.__path__:
            for file in Path(folder).rglob("[!_]*.py"):
                if file.stem.replace("_", "") == name.lower():
                    module = ".".join(
                        [methods.__name__, *file.relative_to(folder).with_suffix("").parts]
                    )
                    with suppress(AttributeError):
                        return getattr(importlib.import_module(module), name)
    return _listed(name)
