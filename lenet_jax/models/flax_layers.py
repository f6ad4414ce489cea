"""`nn.BatchNorm` and `nn.Dropout` in a training step, so that they give what they would on one whole batch."""

import inspect
import math
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax.linen.module import InterceptorContext
from jax import lax

from lenet_jax.models.batch import image_keys
from lenet_jax.models.layers.batch_norm import batch_statistics, update_running
from lenet_jax.models.layers.dropout import dropped
from lenet_jax.models.weights import PARAMS


def flax_layer(context: InterceptorContext) -> type[nn.Module] | None:
    """Which of the two an intercepted call is to. A subclass with a `__call__` of its own goes on to make that call."""
    method = inspect.unwrap(getattr(context.orig_method, "func", context.orig_method))
    return next((kind for kind in (nn.BatchNorm, nn.Dropout) if method is inspect.unwrap(kind.__call__)), None)


def across_the_batch(call: Callable[..., Any], args: Any, kwargs: Any, context: InterceptorContext) -> Any:
    """An interceptor for `nn.intercept_methods`."""
    kind, result = flax_layer(context), None
    if kind is not None:
        result = (_batch_norm if kind is nn.BatchNorm else _dropout)(context.module, *args, **kwargs)
    return call(*args, **kwargs) if result is None else result


def without_dropout(call: Callable[..., Any], args: Any, kwargs: Any, context: InterceptorContext) -> Any:
    """An interceptor for when only shapes matter. `nn.Dropout` changes none, and cannot take a traced rate."""
    if flax_layer(context) is nn.Dropout and isinstance(getattr(context.module, "rate", 0), jax.Array):
        return args[0] if args else kwargs["inputs"]
    return call(*args, **kwargs)


def _batch_norm(norm: Any, x: jax.Array, use_running_average: bool | None = None, *, mask: Any = None) -> Any:
    if nn.merge_param("use_running_average", norm.use_running_average, use_running_average):
        return None
    features = sorted(int(axis) % x.ndim for axis in np.atleast_1d(norm.axis))
    shape, last = [x.shape[axis] for axis in features], list(range(x.ndim - len(features), x.ndim))

    def channels_last(array: jax.Array) -> jax.Array:
        return jnp.moveaxis(array, features, last).reshape(*np.delete(x.shape, features), math.prod(shape))

    mask = None if mask is None else channels_last(jnp.broadcast_to(mask, x.shape))
    mean, variance = (values.reshape(shape) for values in batch_statistics(channels_last(x), mask))
    update_running(norm, {"mean": mean, "var": variance}, norm.momentum)
    gain = lax.rsqrt(variance + norm.epsilon) * (norm.get_variable(PARAMS, "scale") if norm.use_scale else 1)
    offset = (norm.get_variable(PARAMS, "bias") if norm.use_bias else 0) - mean * gain
    along = [length if axis in features else 1 for axis, length in enumerate(x.shape)]
    y = x * gain.reshape(along) + offset.reshape(along)
    return y if norm.dtype is None else y.astype(norm.dtype)


def _dropout(dropout: Any, inputs: jax.Array, deterministic: bool | None = None, rng: Any = None) -> Any:
    fixed = isinstance(dropout.rate, int | float) and dropout.rate in (0, 1)
    if nn.merge_param("deterministic", dropout.deterministic, deterministic):
        return inputs
    shared = {axis % inputs.ndim for axis in dropout.broadcast_dims}
    if fixed or rng is not None or 0 in shared or (keys := image_keys(dropout, inputs)) is None:
        return None
    if not shared:
        return dropped(inputs, dropout.rate, keys)
    ones = jnp.ones([1 if axis in shared else length for axis, length in enumerate(inputs.shape)], inputs.dtype)
    return inputs * dropped(ones, dropout.rate, keys)
