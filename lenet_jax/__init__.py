"""YAML-configured experiments with image classifiers."""

import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lenet_jax.api import Run, TrainingError, UserError, compare, load, train

__version__ = "0.1.0"
_IMPORTED_AT = time.time()
__all__ = ["Run", "TrainingError", "UserError", "compare", "load", "train"]


def __getattr__(name: str) -> object:
    """Import the API on first use, because every command imports this package too."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module("lenet_jax.api"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
