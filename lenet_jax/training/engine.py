"""A population on its devices: the state, and the compiled programs that advance and score it."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from lenet_jax.data.dataset import Split
from lenet_jax.models import scoring
from lenet_jax.runtime import hosts
from lenet_jax.runtime.devices import Placement
from lenet_jax.runtime.memory import Allowance
from lenet_jax.training import feed
from lenet_jax.training.compiling import (
    ALL,
    EACH,
    SHARDS,
    compiled_advance,
    compiled_outputs,
    compiled_start,
    program_for,
)
from lenet_jax.training.job import Job
from lenet_jax.training.program import Hyperparameters
from lenet_jax.training.state import State, Variables


class Engine:
    """Jobs with one batch key, at one step. Every array that differs between them has a leading axis of members."""

    def __init__(self, jobs: Sequence[Job], states: Sequence[State], placement: Placement) -> None:
        job = jobs[0]
        self.dataset, self.placement, self.members = job.inputs, placement, len(jobs)
        self.program, self._steps = program_for(job, placement), job.steps
        self._state = self._stacked(states)
        self._hyper = self._stacked([Hyperparameters.of(job) for job in jobs])
        self._batch = scoring.scoring_batch(job.architecture, self.program.target) * placement.shards
        if placement.streamed:
            self._feed = feed.streamed(job.inputs.train, self._put, self.program, job.config.seed)
        else:
            self._feed = feed.resident(job.inputs.train, self._put, placement.devices)

        spare = self._stacked(states)
        if spare.optimizer is None:
            arguments = self._hyper.values, spare.variables["params"]
            start = compiled_start(self.program, placement, *arguments).result()
            self._state, spare = (state._replace(optimizer=start(*arguments)) for state in (self._state, spare))
        one_step = spare, self._hyper, *self._feed(0), np.int32(0), np.int32(1)
        pixels = self._put(np.zeros((self._batch, *job.architecture.image), job.inputs.train.store.dtype), SHARDS)
        advancing = compiled_advance(self.program, placement, *one_step)
        scorer = compiled_outputs(self.program, placement, self._state.model, self._hyper.normalisation, pixels)
        self._advance, self._score = advancing.result(), scorer.result()
        # A first call loads the kernels and plans the products, which is part of compiling. It is on a spare state.
        jax.block_until_ready(self._advance(*one_step))
        scratch = self._advance.memory_analysis().temp_size_in_bytes if placement.platform == "cpu" else 0
        self._allowance = Allowance(scratch * len(placement.devices))

    def advance(self, first: int) -> np.ndarray:
        """Train one chunk. Gives [member, step, (loss, correct answers, rate)]."""
        count = min(self.program.steps_from(first), self._steps - first)
        arguments = self._state, self._hyper, *self._feed(first), np.int32(first), np.int32(count)
        self._state, records = self._advance(*arguments)
        records = hosts.fetch(records)
        self._allowance.enforce()
        return records[: self.members, :count]

    def logits(self, split: Split, models: Sequence[Variables] | None = None) -> np.ndarray:
        """[member, image, class] from these models, or from the current ones."""
        return self._scored(split, models, 0)

    def features(self, split: Split, models: Sequence[Variables]) -> np.ndarray:
        """[member, image, feature] from these models."""
        return self._scored(split, models, 1)

    def _scored(self, split: Split, models: Sequence[Variables] | None, output: int) -> np.ndarray:
        variables = self._state.model if models is None else self._stacked(models)

        def score(pixels: np.ndarray) -> jax.Array:
            return self._score(variables, self._hyper.normalisation, self._put(pixels, SHARDS))[output]

        parts = hosts.fetch(list(map(score, scoring.in_batches(split.images, len(split), self._batch))))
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
        if self.placement.cpu_shards and spec == ALL:
            # Once XLA has aligned an array, every shard uses that one copy.
            tree = jax.tree.map(np.asarray, jax.device_put(tree, self.placement.devices[0]))
        sharding = NamedSharding(self.placement.mesh, spec)
        return jax.tree.map(lambda leaf: jax.make_array_from_callback(leaf.shape, sharding, leaf.__getitem__), tree)
