"""One training step: a pure function of one run."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import lax
from jax.flatten_util import ravel_pytree

from lenet_jax import noise
from lenet_jax.config import registry
from lenet_jax.errors import UserError
from lenet_jax.kernels.fusion import barrier
from lenet_jax.models.batch import Training
from lenet_jax.models.forward import forward
from lenet_jax.models.scoring import normalised
from lenet_jax.runtime.devices import BATCH_AXIS
from lenet_jax.training.augment import augmented, mixed
from lenet_jax.training.job import Recipe
from lenet_jax.training.program import Hyperparameters, Program
from lenet_jax.training.schedule import rate_factor
from lenet_jax.training.state import State
from lenet_jax.training.update import updated


class Examples(NamedTuple):
    pixels: jax.Array  # uint8 [batch, height, width, channels]
    labels: jax.Array
    rows: jax.Array  # Each image's place in the whole batch.


class Minibatch(NamedTuple):
    own: Examples
    partners: Examples | None  # What mixup and cutmix mix them with.
    # Each one's share of the loss: zero for repeats that fill up a batch, which batch norm still sees.
    shares: jax.Array


def train_step(
    program: Program, recipe: Recipe, hyper: Hyperparameters, state: State, batch: Minibatch, step: jax.Array
) -> tuple[State, jax.Array]:
    """Advance one run by one batch."""
    params = state.variables["params"]

    def gradient(piece: Minibatch) -> tuple[Any, Any]:
        loss = functools.partial(_loss, program, recipe, hyper, state.variables["buffers"], piece, step)
        (loss, (correct, buffers)), grads = jax.value_and_grad(loss, has_aux=True)(params)
        return (loss, correct, grads), buffers

    if program.pieces == 1:
        totals, buffers = gradient(batch)
    else:
        pieces = jax.tree.map(lambda x: x.reshape(program.pieces, -1, *x.shape[1:]), batch)
        zeros = jnp.float32(0), jnp.float32(0), optax.tree.zeros_like(params)
        totals, _ = lax.scan(lambda sums, piece: (optax.tree.add(sums, gradient(piece)[0]), None), zeros, pieces)
        buffers = state.variables["buffers"]  # A model that changes them is never cut into pieces.
    loss, correct, grads = _summed(totals) if program.shards > 1 else totals
    rate = recipe.optim.lr * rate_factor(recipe.schedule, step, hyper.steps)
    params, optimizer = updated(recipe, rate, loss, grads, state.optimizer, params)
    variables = {"params": params, "buffers": buffers}
    average = None
    if recipe.average is not None:
        # The memory starts short, so that the initial weights soon drop out of the average.
        decay = jnp.minimum(recipe.average, (1 + step) / (10 + step))
        average = jax.tree.map(lambda old, new: new + decay * (old - new), state.average, variables)
    return State(variables, optimizer, average), jnp.stack([loss, correct, rate])


def _summed(tree: Any) -> Any:
    """Summed over the devices as one vector, since a CPU's shards wait for each other once for every array."""
    vector, unravel = ravel_pytree(barrier(tree))
    return unravel(lax.psum(vector, BATCH_AXIS))


def _loss(
    program: Program,
    recipe: Recipe,
    hyper: Hyperparameters,
    buffers: Any,
    batch: Minibatch,
    step: jax.Array,
    params: Any,
) -> tuple[jax.Array, Any]:
    """These images' part of the batch's mean loss; then how many were labelled correctly, and the new buffers."""
    pixels, targets = _inputs(recipe, hyper, batch, step)
    training = Training(
        keys=noise.fold(hyper.seed, noise.DROPOUT, step, batch.own.rows),
        images=recipe.batch_size,
        present=batch.own.rows < recipe.batch_size if program.shards * program.piece > recipe.batch_size else None,
        axis=BATCH_AXIS if program.shards > 1 else None,
    )
    variables, images = {"params": params, "buffers": buffers}, normalised(pixels, hyper.normalisation)
    logits, buffers = forward(recipe.architecture, variables, images, program.target, training)
    losses = image_losses(recipe.loss, logits, optax.smooth_labels(targets, recipe.label_smoothing))
    labels = batch.own.labels if batch.partners is None else targets.argmax(1)
    correct = ((batch.shares > 0) & (logits.argmax(1) == labels)).sum(dtype=jnp.float32)
    importance = hyper.class_weights[labels] if batch.partners is None else (targets * hyper.class_weights).sum(1)
    return (losses * importance * batch.shares).sum(), (correct, buffers)


def _inputs(recipe: Recipe, hyper: Hyperparameters, batch: Minibatch, step: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The augmented images, and their targets: one-hot, unless images are mixed."""

    def prepared(examples: Examples) -> tuple[jax.Array, jax.Array, jax.Array]:
        keys = noise.fold(hyper.seed, noise.AUGMENT, step, examples.rows)
        images = augmented(recipe.operations, examples.pixels, keys)
        return images, jax.nn.one_hot(examples.labels, recipe.classes), keys

    images, targets, keys = prepared(batch.own)
    if batch.partners is None:
        return images, targets
    other_images, other_targets, _ = prepared(batch.partners)
    images, kept = mixed(recipe.operations, images, other_images, keys)
    return images, other_targets + kept[:, None] * (targets - other_targets)


def image_losses(loss: registry.Loss, logits: jax.Array, targets: jax.Array) -> jax.Array:
    """A loss for each image."""
    losses = registry.call(loss, logits, targets)
    if (found := getattr(losses, "shape", None)) != logits.shape[:1]:
        raise UserError(
            f"the loss `{loss.name}` gives the shape {found} for logits of the shape {logits.shape}. "
            "Return one number for each image, without taking their mean."
        )
    return losses.astype(jnp.float32)
