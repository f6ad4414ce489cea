"""The cores and the software that a result depends on. No jax."""

import os
import platform
from functools import cache
from importlib.metadata import version

from lenet_jax import __version__


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def versions() -> dict[str, str]:
    own = {"python": platform.python_version(), "system": f"{platform.system()} {platform.machine()}"}
    libraries = {name: version(name) for name in ("jax", "jaxlib", "flax", "optax", "numpy")}
    return {**own, "lenet_jax": __version__, **libraries}
