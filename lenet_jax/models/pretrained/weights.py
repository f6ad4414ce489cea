"""Reading a published file of weights, which has PyTorch's names and order of axes. No jax."""

import math
import re
from collections.abc import Mapping

import numpy as np
from safetensors import SafetensorError, safe_open

from lenet_jax.config.backbones import Source
from lenet_jax.errors import UserError
from lenet_jax.models.pretrained.files import located_file

PYTORCH_NAMES = {"kernel": "weight", "scale": "weight", "mean": "running_mean", "var": "running_var"}


def read_weights(source: Source, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, np.ndarray]:
    """A backbone's weights, given their shapes by names such as `blocks_0_0_conv_dw.kernel`."""
    path = located_file(source)
    try:
        with safe_open(path, "numpy") as file:
            stored = {key.replace(".", "_"): key for key in file.keys()}  # noqa: SIM118
            weights = {}
            for name, shape in shapes.items():
                key = stored.get(_published(name))
                if key is None:
                    raise ValueError(f"it has nothing for `{name}`")
                weights[name] = _converted(name, file.get_tensor(key), shape)
            return weights
    except (SafetensorError, ValueError, TypeError) as error:
        raise UserError(
            f"{source.weights}: these weights do not fit the backbone: {error}. DINOv2 takes files with the names of "
            "`transformers`, and the others take those of `timm`."
        ) from None


def _published(name: str) -> str:
    """The name of a weight in the file, with `_` for `.`."""
    return re.sub(r"[^_]+$", lambda last: PYTORCH_NAMES.get(last[0], last[0]), name.replace(".", "_"))


def _converted(name: str, array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    found = array.shape
    if name.endswith("kernel") and array.ndim > 1:  # From [outputs, inputs, *window] to [*window, inputs, outputs].
        array = array.transpose(*range(2, array.ndim), 1, 0)
    if array.shape[-len(shape) :] != shape or array.size != math.prod(shape):
        raise ValueError(f"`{name}` needs the shape {shape}, and it has {found}")
    if not np.isfinite(array).all():
        raise ValueError(f"`{name}` holds numbers that are not finite")
    return np.ascontiguousarray(array, np.float32).reshape(shape)
