"""The software that a result depends on."""

import platform
from functools import cache
from importlib.metadata import version

from lenet_jax import __version__


@cache
def versions() -> dict[str, str]:
    own = {"python": platform.python_version(), "system": f"{platform.system()} {platform.machine()}"}
    libraries = {name: version(name) for name in ("jax", "jaxlib", "flax", "optax", "numpy")}
    return {**own, "lenet_jax": __version__, **libraries}
