"""The training step and a chunk of steps: pure functions of one run."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax

from lenet_jax.config.spec import map_traced, traced_values
from lenet_jax.network import noise
from lenet_jax.network.lowering import Target
from lenet_jax.network.module import Network, Training
from lenet_jax.network.scoring import Normalisation, normalisation, normalised
from lenet_jax.training.augment import augmented
from lenet_jax.training.devices import BATCH_AXIS
from lenet_jax.training.job import Job, Recipe
from lenet_jax.training.optimizer import make_optimizer
from lenet_jax.training.order import shuffled
from lenet_jax.training.schedule import rate_factor
from lenet_jax.training.state import State


@dataclass(frozen=True)
class Program:
    """What is fixed when a chunk is compiled."""

    recipe: Recipe  # Blanked.
    target: Target
    chunk: int  # The most steps in one call.
    shards: int = 1  # How many devices share each batch.
    streamed: bool = False  # Whether each call brings its own images, already in order.

    def steps_from(self, first: int) -> int:
        """The length of the chunk that starts at this step. None crosses the end of an epoch."""
        return min(self.chunk, self.recipe.steps_per_epoch - first % self.recipe.steps_per_epoch)


class Knobs(NamedTuple):
    """What differs between runs of one program."""

    seed: Any
    steps: Any
    values: Any  # The recipe's traced numbers.
    normalisation: Normalisation
    class_weights: Any

    @classmethod
    def of(cls, job: Job) -> "Knobs":
        values = np.array(traced_values(job.recipe), np.float32)
        by = normalisation(job.dataset.preprocessing)
        return cls(np.uint32(job.config.seed), np.int32(job.steps), values, by, job.dataset.class_weights)


class Batch(NamedTuple):
    pixels: jax.Array  # uint8 [batch, height, width, channels]
    labels: jax.Array
    rows: jax.Array  # Each image's place in the whole batch.
    size: jax.Array  # How many rows count. In an epoch's last batch, the rest repeat images and carry no weight.


def advance(
    program: Program,
    state: State,
    knobs: Knobs,
    images: jax.Array,
    labels: jax.Array,
    first: jax.Array,
    count: jax.Array,
) -> tuple[State, jax.Array]:
    """Take `count` steps of one epoch, from step `first`. Also gives each one's (loss, correct answers, rate)."""
    values = iter(knobs.values)
    recipe = map_traced(lambda _: next(values), program.recipe)
    epoch, start = jnp.divmod(first, recipe.steps_per_epoch)
    share = -(-recipe.batch_size // program.shards)
    rows = jnp.arange(share) + (share * lax.axis_index(BATCH_AXIS) if program.shards > 1 else 0)
    indices = jnp.arange(program.chunk)[:, None] * recipe.batch_size + rows
    if not program.streamed:
        positions = (indices + start * recipe.batch_size).astype(jnp.uint32)
        indices = shuffled(knobs.seed, epoch, positions, recipe.examples, lax.fori_loop)

    def body(number: jax.Array, carry: tuple[State, jax.Array]) -> tuple[State, jax.Array]:
        pixels, answers = (array.at[indices[number]].get(mode="clip") for array in (images, labels))
        size = jnp.minimum(recipe.batch_size, recipe.examples - (start + number) * recipe.batch_size)
        batch = Batch(lax.optimization_barrier(pixels).reshape(share, *recipe.image), answers, rows, size)
        state, record = train_step(program, recipe, knobs, carry[0], batch, first + number)
        return state, carry[1].at[number].set(record)

    return lax.fori_loop(0, count, body, (state, jnp.zeros((program.chunk, 3), jnp.float32)))


def train_step(
    program: Program, recipe: Recipe, knobs: Knobs, state: State, batch: Batch, step: jax.Array
) -> tuple[State, jax.Array]:
    """Advance one run by one batch."""
    sharded = program.shards > 1
    pixels = augmented(recipe.operations, batch.pixels, noise.fold(knobs.seed, noise.AUGMENT, step, batch.rows))
    keys = noise.fold(knobs.seed, noise.DROPOUT, step, batch.rows)
    training = Training(keys, batch.rows < recipe.batch_size, BATCH_AXIS) if sharded else Training(keys)
    network = Network(recipe.architecture, program.target, training)
    counted = batch.rows < batch.size

    def batch_loss(params: dict[str, jax.Array]) -> tuple[jax.Array, Any]:
        variables = {**state.variables, "params": params}
        logits, changed = network.apply(variables, normalised(pixels, knobs.normalisation), mutable=["buffers"])
        losses = _losses(recipe, logits, batch.labels) * knobs.class_weights[batch.labels]
        correct = (counted & (logits.argmax(1) == batch.labels)).sum()
        return jnp.where(counted, losses, 0).sum() / batch.size, (correct, changed["buffers"])

    params = state.variables["params"]
    (loss, (correct, buffers)), grads = jax.value_and_grad(batch_loss, has_aux=True)(params)
    if sharded:
        loss, correct, grads = lax.psum((loss, correct, grads), BATCH_AXIS)
    rate = recipe.optim.lr * rate_factor(recipe.schedule, step, knobs.steps)
    updates, optimizer = make_optimizer(recipe.optim, rate, recipe.architecture).update(grads, state.optimizer, params)
    variables = {"params": optax.apply_updates(params, updates), "buffers": buffers}
    average = None
    if recipe.average is not None:
        # The memory starts short, so that the initial weights soon drop out of the average.
        decay = jnp.minimum(recipe.average, (1 + step) / (10 + step))
        average = jax.tree.map(lambda old, new: new + decay * (old - new), state.average, variables)
    return State(variables, optimizer, average), jnp.stack([loss, correct, rate])


def _losses(recipe: Recipe, logits: jax.Array, labels: jax.Array) -> jax.Array:
    targets = optax.smooth_labels(jax.nn.one_hot(labels, recipe.classes), recipe.label_smoothing)
    if recipe.loss == "msle":
        return ((jnp.log1p(jax.nn.softmax(logits)) - jnp.log1p(targets)) ** 2).mean(1)
    return optax.softmax_cross_entropy(logits, targets)
