"""A population on its devices: the compiled programs and the state that they advance."""

import functools
import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import Any

import jax
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from lenet_jax.data.dataset import Split
from lenet_jax.network import runtime, scoring
from lenet_jax.network.lowering import Target, batch_pieces
from lenet_jax.network.module import Network
from lenet_jax.training import feed, hosts
from lenet_jax.training.devices import BATCH_AXIS, MEMBER_AXIS, Placement
from lenet_jax.training.job import Job
from lenet_jax.training.state import State, Variables
from lenet_jax.training.step import Knobs, Program, advance

# A chunk of this cost takes a few tenths of a second, which keeps progress live and Ctrl-C prompt.
CPU_CHUNK_COST, ACCELERATOR_CHUNK_COST = 10**11, 4 * 10**13
MOST_CHUNK_STEPS = 512
QUICK_STEP_COST, BLOCK_STEPS = 10**10, 16
STREAM_CHUNK_BYTES = 2**25
KEPT_PROGRAMS = 16

EACH, ALL, SHARDS = PartitionSpec(MEMBER_AXIS), PartitionSpec(), PartitionSpec(BATCH_AXIS)

_compilers = ThreadPoolExecutor(thread_name_prefix="compile")
_programs: OrderedDict[Any, Future] = OrderedDict()
_programs_lock = threading.Lock()


class Engine:
    """Jobs of one kin, at one step. Every array that differs between them has a leading axis of members."""

    def __init__(self, jobs: Sequence[Job], states: Sequence[State], placement: Placement) -> None:
        job = jobs[0]
        self.dataset, self.placement, self.members = job.dataset, placement, len(jobs)
        self.program = _program(job, placement)
        self._state = self._stacked(states)
        self._knobs = self._stacked([Knobs.of(job) for job in jobs])
        self._batch = scoring.scoring_batch(job.architecture, self.program.target) * placement.shards
        if placement.streamed:
            self._feed = feed.streamed(job.dataset.train, self._put, self.program, job.config.seed)
        else:
            self._feed = feed.resident(job.dataset.train, self._put, placement.devices)

        network = Network(self.program.recipe.architecture, replace(self.program.target, precision="float32"))
        pixels = self._put(np.zeros((self._batch, *job.architecture.image), np.uint8), SHARDS)
        advancing = self._compile(
            functools.partial(advance, self.program),
            (self._state, self._knobs, *self._feed(0), np.int32(0), np.int32(0)),
            (EACH, EACH, ALL, ALL, ALL, ALL),
            EACH,
            donate=(0,),
        )
        scorer = self._compile(
            functools.partial(scoring.logits, network, self.program.recipe.views),
            (self._state.model, self._knobs.normalisation, pixels),
            (EACH, EACH, SHARDS),
            PartitionSpec(MEMBER_AXIS, BATCH_AXIS),
        )
        self._advance, self._score = advancing.result(), scorer.result()
        # A first call loads the kernels and plans the products, which is part of compiling.
        jax.block_until_ready(
            self._advance(self._stacked(states), self._knobs, *self._feed(0), np.int32(0), np.int32(1))
        )

    def advance(self, first: int) -> np.ndarray:
        """Train one chunk. Gives [member, step, (loss, correct answers, rate)]."""
        count = self.program.steps_from(first)
        arguments = self._state, self._knobs, *self._feed(first), np.int32(first), np.int32(count)
        self._state, records = self._advance(*arguments)
        return hosts.fetch(records)[: self.members, :count]

    def logits(self, split: Split, models: Sequence[Variables] | None = None) -> np.ndarray:
        """[member, image, class] from these models, or from the current ones."""
        variables = self._state.model if models is None else self._stacked(models)

        def score(pixels: np.ndarray) -> jax.Array:
            return self._score(variables, self._knobs.normalisation, self._put(pixels, SHARDS))

        parts = hosts.fetch(scoring.in_batches(score, split.images, len(split), self._batch))
        return np.concatenate(parts, 1)[: self.members, : len(split)]

    def states(self) -> list[State]:
        """Each member's state, as NumPy arrays."""
        leaves, structure = jax.tree.flatten(hosts.fetch(self._state))
        return [jax.tree.unflatten(structure, [leaf[member] for leaf in leaves]) for member in range(self.members)]

    def _stacked(self, trees: Sequence[Any]) -> Any:
        filled = [*trees, *[trees[-1]] * (self.placement.size - len(trees))]
        return self._put(jax.tree.map(lambda *leaves: np.stack(leaves), *filled), EACH)

    def _put(self, tree: Any, spec: PartitionSpec = ALL) -> Any:
        if len(self.placement.devices) == 1:
            return jax.device_put(tree, self.placement.devices[0])
        sharding = NamedSharding(self.placement.mesh, spec)
        return jax.tree.map(lambda leaf: jax.make_array_from_callback(leaf.shape, sharding, leaf.__getitem__), tree)

    def _compile(
        self,
        function: functools.partial,
        arguments: tuple[Any, ...],
        specs: tuple[PartitionSpec, ...],
        result: PartitionSpec,
        donate: tuple[int, ...] = (),
    ) -> Future:
        """Start compiling a function of one run for the whole population, unless that has been done."""
        placement, key = self.placement, (function.func, self.program, self.placement)
        with _programs_lock:
            if key not in _programs or (_programs[key].done() and _programs[key].exception()):
                mapped = _over_members(function, [spec == EACH for spec in specs], placement.members_per_device)
                if len(placement.devices) > 1:
                    mapped = jax.shard_map(
                        mapped, mesh=placement.mesh, in_specs=specs, out_specs=result, check_vma=False
                    )
                # Tuning pays only in a step so quick that launching its kernels is most of it.
                tuned = function.func is advance and self.program.block > 1 and placement.members_per_device == 1
                options = runtime.compiler_options(
                    placement.platform, self.program.recipe.deterministic, tuned, placement.one_core
                )
                _programs[key] = _compilers.submit(
                    runtime.compiled, jax.jit(mapped, donate_argnums=donate), arguments, options
                )
                if len(_programs) > KEPT_PROGRAMS:
                    # jax keeps every program that it has traced, so a long sweep of shapes would grow without end.
                    _programs.popitem(last=False)
                    with suppress(RuntimeError):  # Another thread made a cache meanwhile. The next time will do.
                        jax.clear_caches()
            _programs.move_to_end(key)
            return _programs[key]


def _program(job: Job, placement: Placement) -> Program:
    recipe, members = job.program, placement.members_per_device
    budget = CPU_CHUNK_COST if placement.platform == "cpu" else ACCELERATOR_CHUNK_COST
    chunk = min(budget // (recipe.step_cost * members), MOST_CHUNK_STEPS, recipe.steps_per_epoch)
    if placement.streamed:
        chunk = min(chunk, STREAM_CHUNK_BYTES // (recipe.batch_size * recipe.image.size))
    target = Target(placement.platform, recipe.precision, members)
    pieces = batch_pieces(target, recipe.architecture, recipe.batch_size // placement.shards)
    quick = placement.platform != "cpu" and recipe.step_cost * members < QUICK_STEP_COST
    block = max(1, min(BLOCK_STEPS, chunk // 8)) if quick else 1
    return Program(recipe, target, max(chunk, 1), block, placement.shards, pieces, placement.streamed)


def _over_members(function: functools.partial, per_member: list[bool], members: int) -> Callable[..., Any]:
    """`vmap`, except that a population of one runs the plain function, which XLA compiles better."""

    def alone(*arguments: Any) -> Any:
        own = [jax.tree.map(lambda x: x[0], a) if each else a for a, each in zip(arguments, per_member, strict=True)]
        return jax.tree.map(lambda x: x[None], function(*own))

    mapped = alone if members == 1 else jax.vmap(function, [0 if each else None for each in per_member])
    mapped.__name__ = function.func.__name__
    return mapped
