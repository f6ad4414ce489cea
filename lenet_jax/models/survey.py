"""Learning a model's layers, weights and costs by tracing its `init`, which computes nothing."""

import functools
import math
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax.linen.module import InterceptorContext
from flax.traverse_util import flatten_dict

from lenet_jax.config import registry
from lenet_jax.config.registry import LayerList, Model
from lenet_jax.config.shapes import Shape, pair, shape_text
from lenet_jax.config.spec import map_traced
from lenet_jax.errors import UserError
from lenet_jax.kernels.graph import ANY_BATCH, Operation, every_operation, flattened, grows_with_batch
from lenet_jax.models.architecture import (
    MAX_MAP_SIZE,
    MAX_PARAMETERS,
    ShapedLayer,
    Survey,
    Weight,
    check_limit,
)
from lenet_jax.models.flax_layers import flax_layer, without_dropout
from lenet_jax.models.layers.batch_norm import BatchNorm
from lenet_jax.models.sequential import Network, Sequential, mode_arguments, module_for
from lenet_jax.models.weights import CONSTANTS, PARAMS, Declared, declaring
from lenet_jax.runtime import settings
from lenet_jax.runtime.process import environment

Path = tuple[str, ...]


@functools.lru_cache(maxsize=256)
def survey(model: Model, image: Shape, classes: int) -> Survey:
    """A mistake in a config or in a shape is a `UserError`. Any other error keeps its traceback."""
    watcher, weights = _Watcher(classes), {}

    def trace(images: jax.Array) -> None:
        module = module_for(map_traced(lambda _: jnp.zeros(()), model), classes)
        with nn.intercept_methods(watcher), declaring() as declared:
            logits, variables = module.init_with_output(jax.random.key(0), images, **mode_arguments(type(module), True))
        _check_logits(logits, classes)
        weights.update(_weights(variables, declared))
        check_limit(sum(weight.parameters for weight in weights.values()), MAX_PARAMETERS, "parameters")
        if any(
            registry.plugins_in(model)
        ):  # A mistake that only evaluation meets should also come before any training.
            with nn.intercept_methods(without_dropout):
                evaluate = functools.partial(module.apply, **mode_arguments(type(module), False))
                _check_logits(jax.eval_shape(evaluate, variables, images), classes)

    try:
        with environment(settings.xla_variables()):  # No device is started here, unless a user's module does so.
            jaxpr = jax.make_jaxpr(trace)(jax.ShapeDtypeStruct((ANY_BATCH, *image), np.float32))
    except UserError as error:
        raise UserError(f"{_key(model, watcher.running)}: {error}") from None
    operations = list(every_operation(flattened(jaxpr)))
    sizes = [(_size(op.outputs[0].shape), repeats) for op, repeats in operations if _makes_a_map(op)]
    return Survey(
        layers=watcher.layers(weights),
        weights=weights,
        products=sum(repeats * _products(operation) for operation, repeats in operations),
        values=image.size + max(sum(watcher.sizes), sum(size * repeats for size, repeats in sizes)),
        largest_map=max([image.size, *watcher.sizes, *(size for size, _ in sizes)]),
        convolutions=sum(operation.name == "conv_general_dilated" for operation, _ in operations),
        batch_norms=len(watcher.batch_norms),
        mixes_images=any(_mixes_images(operation) for operation, _ in operations),
        has_own_state=any(
            weight.path[0] not in (PARAMS, CONSTANTS) and weight.path[1:-1] not in watcher.norms
            for weight in weights.values()
        ),
    )


class _Watcher:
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
            self.sizes.append(_size(shape))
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
        shape = getattr(result, "shape", ())
        if len(shape) not in (2, 4) or shape[0] != ANY_BATCH or grows_with_batch(*shape[1:]) or 0 in shape:
            raise UserError(
                f"`{_kind(module)}` gives {_described(result)}. "
                "A layer must give [batch, height, width, channels] or [batch, features]."
            )
        last = isinstance(parent, Network) and module.name == str(len(parent.layers) - 1)
        if last and (_size(shape), shape[-1]) != (self._classes, self._classes):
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


def _key(model: Model, path: Path) -> str:
    """The config key of a module."""
    if isinstance(model, LayerList):
        return ".".join(("model.layers", *path))
    return f"model={model.name}" + (f", in {'.'.join(path)}" if path else "")


def _kind(module: nn.Module) -> str:
    names = (entry.name for entry in registry.layer.entries.values() if entry.code is type(module))
    kind = next(names, type(module).__name__)
    if isinstance(module, nn.Conv):
        size, stride = module.kernel_size, module.strides or 1
    elif kind in ("conv", "depthwise_conv", "max_pool", "avg_pool"):
        size, stride = getattr(module, "kernel", None) or module.size, module.stride
    else:
        return kind
    size, stride = np.atleast_1d(pair(size)), np.atleast_1d(pair(stride or size))  # type: ignore[arg-type]
    usual = np.all(stride == (size if kind.endswith("pool") else 1))
    steps = "x".join(map(str, stride[:1] if stride.min() == stride.max() else stride))
    return f"{kind} {'x'.join(map(str, size))}" + ("" if usual else f", stride {steps}")


def _check_logits(logits: Any, classes: int) -> None:
    if getattr(logits, "shape", None) != (ANY_BATCH, classes):
        raise UserError(
            f"it gives {_described(logits)}, but must give [batch, {classes}]: a logit for each of the data's classes. "
            "Declare the field `classes: int`, and end in `nn.Dense(self.classes)` on an input of [batch, features]."
        )


def _described(result: Any) -> str:
    if not hasattr(result, "shape"):
        return "nothing" if result is None else f"a {type(result).__name__}, not an array"
    lengths = (
        f"{length // ANY_BATCH} * batch".removeprefix("1 * ") if grows_with_batch(length) else str(length)
        for length in result.shape
    )
    return f"[{', '.join(lengths)}]"


def _weights(variables: Any, declared: Declared) -> dict[str, Weight]:
    """By name, in the order in which they were made. What a module only sows or perturbs is no weight."""
    weights: dict[str, Weight] = {}
    for path, array in flatten_dict(nn.unbox(variables)).items():
        if path[0] == "perturbations" or (path[0] != PARAMS and isinstance(array, tuple)):
            continue
        name = ".".join(path[1:])
        if getattr(array, "dtype", None) != np.float32 or grows_with_batch(*array.shape):
            found = f"{array.dtype} {_described(array)}" if hasattr(array, "dtype") else f"a {type(array).__name__}"
            raise UserError(f"the variable `{name}` is {found}. Each must be a float32 array, with no batch axis.")
        role: Any = "buffer" if path[0] != PARAMS else "kernel" if array.ndim > 1 and path[-1] != "bias" else "offset"
        shape, initializer = declared.get(path, (None, None))
        name = ".".join(path) if name in weights else name
        weights[name] = Weight(array.shape, role, path, initializer if shape == array.shape else None)
    return weights


def _size(shape: tuple[int, ...]) -> int:
    """For one image."""
    return math.prod(shape) // ANY_BATCH if grows_with_batch(*shape) else 0


def _makes_a_map(operation: Operation) -> bool:
    return operation.name in ("conv_general_dilated", "dot_general", "reduce_window_max", "reduce_window_sum")


def _products(operation: Operation) -> int:
    if operation.name == "conv_general_dilated":
        kernel, features = operation.inputs[1].shape, operation.params["dimension_numbers"].rhs_spec[0]
        return _size(operation.outputs[0].shape) * math.prod(kernel) // kernel[features]
    if operation.name == "dot_general":
        return _size(operation.outputs[0].shape) * math.prod(_summed_lengths(operation))
    return 0


def _summed_lengths(operation: Operation) -> list[int]:
    axes = operation.params["dimension_numbers"][0][0] if operation.name == "dot_general" else operation.params["axes"]
    return [operation.inputs[0].shape[axis] for axis in axes]


def _mixes_images(operation: Operation) -> bool:
    if operation.name in ("dot_general", "reduce_sum", "reduce_max", "reduce_min"):
        return grows_with_batch(*_summed_lengths(operation))
    return False
