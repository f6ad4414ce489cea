"""The training step and a chunk of steps: pure functions of one run."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax
from jax.flatten_util import ravel_pytree

from lenet_jax.config.spec import map_traced, traced_values
from lenet_jax.network import noise
from lenet_jax.network.fusion import barrier, barriers
from lenet_jax.network.lowering import Target
from lenet_jax.network.regularisers import Training
from lenet_jax.network.scoring import Normalisation, normalisation, normalised
from lenet_jax.runtime.devices import BATCH_AXIS
from lenet_jax.training.augment import augmented
from lenet_jax.training.job import Job, Recipe
from lenet_jax.training.optimizer import make_optimizer
from lenet_jax.training.order import shuffled
from lenet_jax.training.schedule import rate_factor
from lenet_jax.training.state import State

OVERLAPPING_STEPS = 4  # Unrolled, a GPU fetches a step's images while it finishes the step before.


@dataclass(frozen=True)
class Program:
    """What is fixed when a chunk is compiled."""

    recipe: Recipe  # Blanked.
    target: Target
    chunk: int  # The most steps in one call.
    piece: int  # How many rows a device takes at once. Those past the end of the batch count for nothing.
    block: int = 1  # How many steps run between two looks at the count, which on a GPU are trips to the host.
    shards: int = 1  # How many devices share each batch.
    pieces: int = 1  # How many parts of its share a device takes in turn.
    streamed: bool = False  # Whether each call brings its own images, already in order.

    @property
    def launch_bound(self) -> bool:
        """Whether a step is so quick that launching its kernels is most of it."""
        return self.block > 1 and self.target.population == 1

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
    # Each one's share of the loss: zero for repeats that fill up a batch, which batch norm still sees.
    shares: jax.Array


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
    share = program.pieces * program.piece
    rows = jnp.arange(share) + (share * lax.axis_index(BATCH_AXIS) if program.shards > 1 else 0)
    indices = jnp.arange(program.chunk)[:, None] * recipe.batch_size + rows
    if not program.streamed:
        positions = (indices + start * recipe.batch_size).astype(jnp.uint32)
        indices = shuffled(knobs.seed, epoch, positions, recipe.examples, lax.fori_loop)

    def body(number: jax.Array, carry: tuple[State, jax.Array]) -> tuple[State, jax.Array]:
        pixels, answers = (array.at[indices[number]].get(mode="clip") for array in (images, labels))
        size = jnp.minimum(recipe.batch_size, recipe.examples - (start + number) * recipe.batch_size)
        batch = Batch(barrier(pixels).reshape(share, *recipe.image), answers, rows, (rows < size) / size)
        state, record = train_step(program, recipe, knobs, carry[0], batch, first + number)
        if program.block > 1:  # The last block may reach past the count.
            state = jax.tree.map(functools.partial(jnp.where, number < count), state, carry[0])
        return state, carry[1].at[number].set(record, mode="drop")

    def block(index: jax.Array, carry: tuple[State, jax.Array]) -> tuple[State, jax.Array]:
        numbers = index * program.block + jnp.arange(program.block)
        unroll = OVERLAPPING_STEPS if program.launch_bound else 1
        return lax.scan(lambda carry, number: (body(number, carry), None), carry, numbers, unroll=unroll)[0]

    carry = state, jnp.zeros((program.chunk, 3), jnp.float32)
    small_on_gpu = program.target.platform == "gpu" and (program.block > 1 or program.target.population > 1)
    with barriers(not small_on_gpu):
        return lax.fori_loop(0, -(-count // program.block), block if program.block > 1 else body, carry)


def train_step(
    program: Program, recipe: Recipe, knobs: Knobs, state: State, batch: Batch, step: jax.Array
) -> tuple[State, jax.Array]:
    """Advance one run by one batch."""
    params = state.variables["params"]

    def gradient(piece: Batch) -> tuple[Any, Any]:
        loss = functools.partial(_loss, program, recipe, knobs, state.variables["buffers"], piece, step)
        (loss, (correct, buffers)), grads = jax.value_and_grad(loss, has_aux=True)(params)
        return (loss, correct, grads), buffers

    if program.pieces == 1:
        totals, buffers = gradient(batch)
    else:
        pieces = jax.tree.map(lambda x: x.reshape(program.pieces, -1, *x.shape[1:]), batch)
        zeros = jnp.float32(0), jnp.float32(0), optax.tree.zeros_like(params)
        totals, _ = lax.scan(lambda sums, piece: (optax.tree.add(sums, gradient(piece)[0]), None), zeros, pieces)
        buffers = state.variables["buffers"]  # Batch norm, which changes them, is never cut into pieces.
    loss, correct, grads = _summed(totals) if program.shards > 1 else totals
    rate = recipe.optim.lr * rate_factor(recipe.schedule, step, knobs.steps)
    updates, optimizer = make_optimizer(recipe.optim, rate, recipe.architecture, recipe.precision).update(
        grads, state.optimizer, params
    )
    variables = {"params": optax.apply_updates(params, updates), "buffers": buffers}
    average = None
    if recipe.average is not None:
        # The memory starts short, so that the initial weights soon drop out of the average.
        decay = jnp.minimum(recipe.average, (1 + step) / (10 + step))
        average = jax.tree.map(lambda old, new: new + decay * (old - new), state.average, variables)
    return State(variables, optimizer, average), jnp.stack([loss, correct, rate])


def _summed(tree: Any) -> Any:
    """Summed over the devices as one vector, since a CPU's lanes wait for each other once for every array."""
    vector, unravel = ravel_pytree(barrier(tree))
    return unravel(lax.psum(vector, BATCH_AXIS))


def _loss(
    program: Program, recipe: Recipe, knobs: Knobs, buffers: Any, batch: Batch, step: jax.Array, params: Any
) -> tuple[jax.Array, Any]:
    """These images' part of the batch's mean loss; then how many were labelled correctly, and the new buffers."""
    from lenet_jax.network.module import Network  # A program from the cache needs no Flax.

    pixels = augmented(recipe.operations, batch.pixels, noise.fold(knobs.seed, noise.AUGMENT, step, batch.rows))
    training = Training(
        keys=noise.fold(knobs.seed, noise.DROPOUT, step, batch.rows),
        images=recipe.batch_size,
        present=batch.rows < recipe.batch_size if program.shards * program.piece > recipe.batch_size else None,
        axis=BATCH_AXIS if program.shards > 1 else None,
    )
    logits, changed = Network(recipe.architecture, program.target, training).apply(
        {"params": params, "buffers": buffers}, normalised(pixels, knobs.normalisation), mutable=["buffers"]
    )
    targets = optax.smooth_labels(jax.nn.one_hot(batch.labels, recipe.classes), recipe.label_smoothing)
    if recipe.loss == "msle":
        losses = ((jnp.log1p(jax.nn.softmax(logits)) - jnp.log1p(targets)) ** 2).mean(1)
    else:
        losses = optax.softmax_cross_entropy(logits, targets)
    correct = ((batch.shares > 0) & (logits.argmax(1) == batch.labels)).sum(dtype=jnp.float32)
    return (losses * knobs.class_weights[batch.labels] * batch.shares).sum(), (correct, changed["buffers"])
