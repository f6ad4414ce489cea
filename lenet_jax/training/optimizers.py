"""The bundled optimizers. Each takes this step's learning rate, and gives an Optax transformation.

Their default values are in `conf/optim/`. `update.py` adds clipping, `l2` and `weight_decay` to any of them.
"""

import math
from collections.abc import Mapping
from typing import Annotated

import jax
import jax.numpy as jnp
import optax
from optax import GradientTransformation
from pydantic import NonNegativeFloat, PositiveFloat

from lenet_jax.config.registry import optimizer
from lenet_jax.config.spec import TRACED, Fraction

Decay = Annotated[Fraction, TRACED]
Positive = Annotated[PositiveFloat, TRACED]


@optimizer("sgd")
def sgd(lr: float, momentum: Decay) -> GradientTransformation:
    """Gradient descent: v = momentum * v + g, and the step is -lr * v."""
    return optax.sgd(lr, momentum)


@optimizer("nesterov")
def nesterov(lr: float, momentum: Decay, lr_in_velocity: bool) -> GradientTransformation:
    """v = momentum * v + g, and the step is -lr * (g + momentum * v). Deeplearning4j scales g by -lr first."""
    if lr_in_velocity:
        return optax.chain(optax.scale(-lr), optax.trace(momentum, nesterov=True))
    return optax.sgd(lr, momentum, nesterov=True)


@optimizer("adam")
@optimizer("adamw")
def adam(lr: float, momentum: Decay, beta2: Decay, epsilon: Positive) -> GradientTransformation:
    """The step is -lr * mean(g) / (sqrt(mean(g^2)) + epsilon). `adamw` differs only in its default decay."""
    return optax.adam(lr, momentum, beta2, epsilon)


@optimizer("rmsprop")
def rmsprop(lr: float, momentum: Decay, beta2: Decay, epsilon: Positive) -> GradientTransformation:
    """The step is -lr * g / sqrt(mean(g^2) + epsilon), with momentum after that."""
    return optax.rmsprop(lr, beta2, epsilon, momentum=momentum)


@optimizer("adagrad")
def adagrad(lr: float, initial: Annotated[NonNegativeFloat, TRACED], epsilon: Positive) -> GradientTransformation:
    """The step is -lr * g / sqrt(initial + sum(g^2) + epsilon)."""
    return optax.adagrad(lr, initial, epsilon)


@optimizer("lion")
def lion(lr: float, momentum: Decay, beta2: Decay) -> GradientTransformation:
    """The step is -lr * sign(momentum * m + (1 - momentum) * g), where m is the mean of g with the memory beta2."""
    return optax.chain(optax.scale_by_lion(momentum, beta2), optax.scale(-lr))


@optimizer("muon")
def muon(
    lr: float,
    momentum: Decay,
    head_factor: Positive,
    bias_factor: Positive,
    kernels: Mapping[str, bool],
    precision: str,
) -> GradientTransformation:
    """Orthogonalised Nesterov momentum for hidden kernels, and Adam for the last kernel and the biases."""
    head = [name for name, is_kernel in kernels.items() if is_kernel][-1:]
    roles = {name: "head" if name in head else "hidden" if kernels[name] else "bias" for name in kernels}
    orthogonalise = optax.stateless_with_tree_map(lambda update, _: orthogonal(update, precision))
    rules = {
        True: optax.chain(optax.trace(momentum, nesterov=True), orthogonalise),
        False: optax.scale_by_adam(momentum, 0.99),
    }
    factors = {"head": head_factor, "bias": bias_factor, "hidden": 1.0}
    return optax.chain(
        optax.partition(rules, {name: role == "hidden" for name, role in roles.items()}),
        optax.partition({role: optax.scale(-lr * factor) for role, factor in factors.items()}, roles),
    )


def orthogonal(update: jax.Array, precision: str = "float32") -> jax.Array:
    """The update with all singular values near 1 (Newton-Schulz), scaled to Adam's usual root mean square of 0.2."""
    x = update.reshape(-1, update.shape[-1])
    tall = x.shape[0] > x.shape[1]
    x = x.T if tall else x
    x = (x / (jnp.linalg.norm(x) + 1e-7)).astype(precision)
    for _ in range(4):
        gram = x @ x.T
        x = (3.4445 * jnp.eye(len(x), dtype=x.dtype) - 4.7750 * gram + 2.0315 * (gram @ gram)) @ x
    return (x.T if tall else x).reshape(update.shape).astype(update.dtype) * (0.2 * math.sqrt(max(x.shape)))
