"""The bundled losses. Each takes logits and targets, both [batch, classes], and gives a loss for each image."""

from typing import Annotated

import jax
import jax.numpy as jnp
import optax
from pydantic import NonNegativeFloat

from lenet_jax.config.backbones import logit_gap
from lenet_jax.config.registry import loss
from lenet_jax.config.spec import TRACED


@loss("cross_entropy")
def cross_entropy(logits: jax.Array, targets: jax.Array) -> jax.Array:
    """-sum(target * log(p)), where p is the softmax of the logits."""
    return optax.softmax_cross_entropy(logits, targets)


@loss("focal")
def focal(logits: jax.Array, targets: jax.Array, gamma: Annotated[NonNegativeFloat, TRACED] = 2.0) -> jax.Array:
    """-sum(target * (1 - p)^gamma * log(p)): cross-entropy in which the images already learnt count for less."""
    log_p = jax.nn.log_softmax(logits)
    # At exactly 0, a power below 1 has no finite gradient.
    doubt = jnp.maximum(-jnp.expm1(log_p), 1e-12)
    return -(targets * doubt**gamma * log_p).sum(1)


@loss("squared")
def squared(logits: jax.Array, targets: jax.Array) -> jax.Array:
    """sum((logit / gap - target)^2) / 2, where gap is 6 + log(classes). On frozen features it beats cross-entropy."""
    classes = logits.shape[1]
    # Centred, so that the biases have nothing to learn. A shift of all logits changes no probability.
    return optax.l2_loss(logits / logit_gap(classes), targets - 1 / classes).sum(1)


@loss("msle")
def msle(logits: jax.Array, targets: jax.Array) -> jax.Array:
    """mean((log(1 + p) - log(1 + target))^2): the mean squared logarithmic error."""
    return ((jnp.log1p(jax.nn.softmax(logits)) - jnp.log1p(targets)) ** 2).mean(1)
