"""The activation functions, by the names that layers use."""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from lenet_jax.network.fusion import barrier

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


def in_one_pass(name: str, x: jax.Array) -> jax.Array:
    """The activation as one loop each way that keeps one array, which is what a CPU's memory traffic calls for."""
    return x if name == "none" else _in_one_pass(ACTIVATIONS[name], x)


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _in_one_pass(activation: Activation, x: jax.Array) -> jax.Array:
    return barrier(activation.function(x))


def _forward(activation: Activation, x: jax.Array) -> tuple[jax.Array, jax.Array]:
    y = _in_one_pass(activation, x)
    return y, y if activation.monotonic else x


def _backward(activation: Activation, kept: jax.Array, grad: jax.Array) -> tuple[jax.Array]:
    if activation.slope is not None:
        return (barrier(grad * activation.slope(kept)),)
    # The barrier makes XLA compute the slope anew, which is faster than storing its parts.
    return (barrier(jax.jvp(activation.function, (barrier(kept),), (grad,))[1]),)


_in_one_pass.defvjp(_forward, _backward)
