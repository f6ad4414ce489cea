"""The optimizers, as Optax chains. Every one's state starts as zeros."""

import math

import jax
import jax.numpy as jnp
import optax

from lenet_jax.config.architecture import Architecture
from lenet_jax.config.optim import Adam, Muon, Nesterov, Optim, Sgd


def make_optimizer(
    optim: Optim, rate: float | jax.Array, architecture: Architecture, precision: str = "float32"
) -> optax.GradientTransformation:
    """Clip, add `l2`, apply the rule at this step's rate, then shrink the kernels by `rate * weight_decay`."""
    kernels = {name: weight.role == "kernel" for name, weight in architecture.weights.items() if weight.parameters}
    descend = optax.scale(-rate)
    match optim:
        case Sgd():
            rule = [optax.trace(optim.momentum), descend]
        case Nesterov():
            momentum = optax.trace(optim.momentum, nesterov=True)
            rule = [descend, momentum] if optim.lr_in_velocity else [momentum, descend]
        case Adam():
            rule = [optax.scale_by_adam(optim.momentum, optim.beta2, optim.epsilon), descend]
        case Muon():
            head = [name for name, is_kernel in kernels.items() if is_kernel][-1:]
            kinds = {name: "head" if name in head else "hidden" if kernels[name] else "bias" for name in kernels}
            orthogonalise = optax.stateless_with_tree_map(lambda update, _: orthogonal(update, precision))
            adam = optax.scale_by_adam(optim.momentum, 0.99)
            factors = {"head": optim.head_factor, "bias": optim.bias_factor, "hidden": 1.0}
            parts = {True: optax.chain(optax.trace(optim.momentum, nesterov=True), orthogonalise), False: adam}
            rule = [
                optax.partition(parts, {name: kind == "hidden" for name, kind in kinds.items()}),
                optax.partition({kind: optax.scale(-rate * factor) for kind, factor in factors.items()}, kinds),
            ]
    return optax.chain(
        optax.identity() if optim.clip is None else _clip(optim.clip),
        optax.add_decayed_weights(optim.l2, kernels),
        *rule,
        optax.add_decayed_weights(-rate * optim.weight_decay, kernels),
    )


def _clip(limit: float) -> optax.GradientTransformation:
    """`optax.clip_by_global_norm`, with one product for each weight in place of a division and a choice."""

    def clipped(grads: optax.Updates, _: optax.Params | None) -> optax.Updates:
        return optax.tree.scale(limit / jnp.maximum(optax.tree.norm(grads), limit), grads)

    return optax.stateless(clipped)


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
