"""The activation functions, in the forms that a CPU runs fastest."""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from lenet_jax.kernels.feature_maps import BATCH_FIRST, FeatureMaps
from lenet_jax.kernels.fusion import barrier

Function = Callable[[jax.Array], jax.Array]


class Activation(NamedTuple):
    """A function and, if it never falls, its slope in terms of its output."""

    function: Function
    slope: Function | None = None

    @property
    def monotonic(self) -> bool:
        return self.slope is not None


def _lambert(terms: int) -> tuple[np.ndarray, np.ndarray]:
    """1 / (1 + s / (3 + s / (5 + ...))) as a ratio of two polynomials in s. At s = x * x, this is tanh(x) / x."""
    above, below = np.poly1d(0.0), np.poly1d(1.0)
    for odd in range(2 * terms - 1, 0, -2):
        above, below = below, odd * below + np.poly1d([1, 0]) * above
    return above.coeffs / below(0), below.coeffs / below(0)


@jax.custom_jvp
def _tanh(x: jax.Array) -> jax.Array:
    """tanh to within 1e-6, in plain arithmetic. Inside a fused CPU loop, XLA's own takes ten times as long."""
    near = jnp.clip(x.astype(jnp.float32), -8, 8)
    square = near * near
    above, below = (reduce(lambda total, term: total * square + term, terms.tolist()) for terms in _lambert(14))
    return jnp.clip(near * above / below, -1, 1).astype(x.dtype)


_tanh.defjvps(lambda tangent, y, _: tangent * (1 - y * y))


def _sigmoid(x: jax.Array) -> jax.Array:
    return 0.5 + 0.5 * _tanh(0.5 * x)


ACTIVATIONS = {
    "none": Activation(lambda x: x, jnp.ones_like),
    "relu": Activation(jax.nn.relu, lambda y: (y > 0).astype(y.dtype)),
    "leaky_relu": Activation(jax.nn.leaky_relu, lambda y: jnp.where(y >= 0, 1, 0.01).astype(y.dtype)),
    "elu": Activation(jax.nn.elu, lambda y: jnp.minimum(y, 0) + 1),
    "gelu": Activation(lambda x: 0.5 * x * (1 + _tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))),
    "silu": Activation(lambda x: x * _sigmoid(x)),
    "sigmoid": Activation(_sigmoid, lambda y: y * (1 - y)),
    "tanh": Activation(_tanh, lambda y: 1 - y * y),
    "scaled_tanh": Activation(lambda x: 1.7159 * _tanh(2 / 3 * x), lambda y: 2 / 3 * (1.7159 - y * y / 1.7159)),
}


def activated(
    name: str, maps: FeatureMaps, gain: jax.Array | None = None, offset: jax.Array | None = None
) -> FeatureMaps:
    """The activation of `maps * gain + offset`, where those two have a value for each channel."""
    if maps.order == BATCH_FIRST:
        return maps.holding(ACTIVATIONS[name].function(_affine(maps.array, gain, offset)))
    columns = [None if vector is None else vector[:, None] for vector in (gain, offset)]
    function = _affine if name == "none" else partial(_in_one_pass, ACTIVATIONS[name])
    return maps.through(lambda x: function(x, *columns))


def _affine(x: jax.Array, gain: jax.Array | None, offset: jax.Array | None) -> jax.Array:
    y = x if gain is None else x * gain
    return (y if offset is None else y + offset).astype(x.dtype)


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _in_one_pass(activation: Activation, *inputs: Any) -> jax.Array:
    """One loop each way that keeps one array, which is what a CPU's memory traffic calls for."""
    return barrier(activation.function(_affine(*inputs)))


def _forward(activation: Activation, *inputs: Any) -> tuple[jax.Array, Any]:
    y = _in_one_pass(activation, *inputs)
    return y, (y, inputs)


def _backward(activation: Activation, kept: Any, grad: jax.Array) -> Any:
    y, inputs = kept
    if activation.slope is not None:
        grad = grad * activation.slope(y)
    else:  # The barrier makes XLA compute the slope anew, which is faster than storing its parts.
        grad = jax.jvp(activation.function, (_affine(*barrier(inputs)),), (grad,))[1]
    return jax.vjp(_affine, *inputs)[1](barrier(grad))


_in_one_pass.defvjp(_forward, _backward)
