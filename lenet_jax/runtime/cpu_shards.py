"""Sharing one run between a CPU's cores.

<<<<<<< Updated upstream
Left to itself, XLA splits every loop between the cores, which then pass each result through their caches. A lane is a
=======
Left to itself, XLA splits every loop between the cores, which then pass each result through their caches. A shard is a
>>>>>>> Stashed changes
CPU device that takes its own part of the batch through the whole step, so that only the gradients change hands.
"""

import functools
import os
import threading
from typing import Any

from jaxlib import xla_client

<<<<<<< Updated upstream
from lenet_jax.config.layers import BatchNorm, Conv
from lenet_jax.training.job import Recipe

# In the units of `Recipe.step_cost`.
SHARED_STEP_COST, SHARED_PARAMETERS = 5 * 10**8, 2**19  # Below both, a loop is too short to hand to other cores.
MEETING_COST, PARAMETER_COST = 2 * 10**7, 250  # For two lanes to meet, and to sum one gradient.
MOST_LANES = 16

_making = threading.Lock()


def lane_count(recipe: Recipe, cores: int) -> int:
    """The number of lanes, a power of two, with which a step takes least."""
    meetings = 1 + 2 * recipe.architecture.count(BatchNorm)
    exchange = meetings * MEETING_COST + recipe.architecture.parameters * PARAMETER_COST
    most = min(cores, recipe.batch_size, MOST_LANES)
    counts = (2**power for power in range(most.bit_length()))
    return min(counts, key=lambda count: recipe.step_cost / count + count // 2 * exchange)


def short_loops(recipe: Recipe, lanes: int) -> bool:
    """Whether a lane's loops are best left on one core."""
    return recipe.step_cost < SHARED_STEP_COST * lanes and recipe.architecture.parameters < SHARED_PARAMETERS


def threads(recipe: Recipe, lanes: int, cores: int) -> int:
    """How many the lanes share. Of small products, only a dense network's few, on one lane, gain from more."""
    return lanes if (recipe.architecture.count(Conv) or lanes > 1) and short_loops(recipe, lanes) else cores


def lane_devices(count: int, threads: int) -> tuple[Any, ...]:
=======
_making = threading.Lock()


def shard_devices(count: int, threads: int) -> tuple[Any, ...]:
>>>>>>> Stashed changes
    """CPU devices apart from jax's own. XLA's matrix products use all of their threads, whatever the options."""
    with _making:
        return _devices(count, threads)


@functools.cache
def _devices(count: int, threads: int) -> tuple[Any, ...]:
    previous, os.environ["PJRT_NPROC"] = os.environ.get("PJRT_NPROC"), str(threads)
    try:
        client: Any = xla_client.make_cpu_client(asynchronous=False, num_devices=count)
        return tuple(client.devices())
    finally:
        del os.environ["PJRT_NPROC"]
        os.environ.update({"PJRT_NPROC": previous} if previous else {})
