"""Following the modules that a traced model calls: their names, their outputs, and where an error is."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import numpy as np
from flax.linen.module import InterceptorContext

from lenet_jax.config import registry
from lenet_jax.config.shapes import pair, shape_text
from lenet_jax.errors import UserError
from lenet_jax.kernels.graph import ANY_BATCH, grows_with_batch, per_image
from lenet_jax.models.architecture import (
    MAX_MAP_SIZE,
    ShapedLayer,
    Weight,
    check_limit,
)
from lenet_jax.models.flax_layers import flax_layer, without_dropout
from lenet_jax.models.layers.batch_norm import BatchNorm
from lenet_jax.models.layers.conv import Conv, DepthwiseConv
from lenet_jax.models.layers.pool import Pool
from lenet_jax.models.sequential import Network, Sequential

Path = tuple[str, ...]


class Watcher:
    """An interceptor that notes each module's call, and checks what a layer of a list gives."""

    def __init__(self, classes: int) -> None:
        self._classes = classes
        self._calls: dict[Path, tuple[str, tuple[int, ...]]] = {}
        self.running: Path = ()  # After an error, where it was.
        self.sizes: list[int] = []
        self.norms: set[Path] = set()
        self.batch_norms: list[Path] = []  # The calls of those that use the batch.

    def __call__(self, call: Callable[..., Any], args: Any, kwargs: Any, context: InterceptorContext) -> Any:
        module, outer = context.module, self.running
        if context.method_name != "__call__" or module.scope is None or isinstance(module, Sequential):
            return call(*args, **kwargs)
        self.running = path = module.path
        self._calls.setdefault(path, (_kind(module), ()))
        result = self._call(call, args, kwargs, context)
        if path and (shape := getattr(next(iter(jax.tree.leaves(result)), None), "shape", None)):
            self._calls[path] = _kind(module), shape[1:]
            self.sizes.append(per_image(shape))
            check_limit(self.sizes[-1], MAX_MAP_SIZE, "values in one layer's output")
        if isinstance(module.parent, Sequential):
            self._check_layer(module.parent, module, result)
        self.running = outer
        return result

    def _call(self, call: Callable[..., Any], args: Any, kwargs: Any, context: InterceptorContext) -> Any:
        module: Any = context.module
        if isinstance(module, BatchNorm):
            self.norms.add(module.path)
            self.batch_norms.append(module.path)
        if flax_layer(context) is not nn.BatchNorm:
            return without_dropout(call, args, kwargs, context)

        def normalise(x: jax.Array, use_running_average: bool | None = None, **_: Any) -> jax.Array:
            self.norms.add(module.path)
            if not nn.merge_param("use_running_average", module.use_running_average, use_running_average):
                self.batch_norms.append(module.path)
            # On one image, so that any sum over the batch in the trace is from other code.
            return x.astype(call(x[:1] if grows_with_batch(*x.shape[:1]) else x, use_running_average).dtype)

        return normalise(*args, **kwargs)

    def _check_layer(self, parent: Sequential, module: nn.Module, result: Any) -> None:
        shape: tuple[int, ...] = getattr(result, "shape", ())
        if len(shape) not in (2, 4) or shape[0] != ANY_BATCH or grows_with_batch(*shape[1:]) or 0 in shape:
            raise UserError(
                f"`{_kind(module)}` gives {described(result)}. "
                "A layer must give [batch, height, width, channels] or [batch, features]."
            )
        last = isinstance(parent, Network) and module.name == str(len(parent.layers) - 1)
        if last and (per_image(shape), shape[-1]) != (self._classes, self._classes):
            raise UserError(
                f"the network ends in {shape_text(shape[1:])} values, but the data has {self._classes} classes. "
                "End the list with `{type: dense, features: classes}`."
            )

    def layers(self, weights: dict[str, Weight]) -> tuple[ShapedLayer, ...]:
        """Each weight goes to the innermost module around it that was called."""
        own: dict[Path, dict[str, Weight]] = {path: {} for path in ((), *self._calls)}
        for name, weight in weights.items():
            path = weight.path[1:-1]
            while path not in own:
                path = path[:-1]
            own[path][name] = weight
        calls = self._calls.items()
        return tuple(ShapedLayer(".".join(path), *call, own[path]) for path, call in calls if path or own[path])


def _kind(module: Any) -> str:
    """A layer's type or class, with its window if it has one."""
    names = (entry.name for entry in registry.layer.entries.values() if entry.code is type(module))
    kind = next(names, type(module).__name__)
    if isinstance(module, Pool):
        return kind + _window(module.size, module.stride or module.size, usual=module.size)
    if isinstance(module, Conv | DepthwiseConv):
        return kind + _window(module.kernel, module.stride, usual=1)
    if isinstance(module, nn.Conv) and np.size(module.kernel_size) == 2:
        return kind + _window(module.kernel_size, module.strides or 1, usual=1)
    return kind


def _window(size: Any, stride: Any, usual: Any) -> str:
    (rows, columns), (down, across) = pair(size), pair(stride)
    steps = f", stride {down}" if down == across else f", stride {down}x{across}"
    return f" {rows}x{columns}" + steps * ((down, across) != pair(usual))


def described(result: Any) -> str:
    """What a module gave, for a message."""
    if not hasattr(result, "shape"):
        return "nothing" if result is None else f"a {type(result).__name__}, not an array"
    lengths = (
        f"{length // ANY_BATCH} * batch".removeprefix("1 * ") if grows_with_batch(length) else str(length)
        for length in result.shape
    )
    return f"[{', '.join(lengths)}]"
