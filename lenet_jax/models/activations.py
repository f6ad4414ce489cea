"""The activation functions, by the names that layers use."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from lenet_jax.config.registry import ActivationName
from lenet_jax.kernels.graph import marked

ACTIVATIONS: dict[ActivationName, Callable[[jax.Array], jax.Array]] = {
    "none": lambda x: x,
    "relu": jax.nn.relu,
    "leaky_relu": jax.nn.leaky_relu,
    "elu": jax.nn.elu,
    "gelu": marked("gelu")(jax.nn.gelu),
    "silu": jax.nn.silu,
    "sigmoid": jax.nn.sigmoid,
    "tanh": jnp.tanh,
    "scaled_tanh": marked("scaled_tanh")(lambda x: 1.7159 * jnp.tanh(2 / 3 * x)),
}
