"""Several processes as one, through `jax.distributed`. With one process, everything here does nothing."""

import functools
import json
import os
from typing import Any, TypeVar

import jax
import numpy as np

from lenet_jax.errors import UserError
from lenet_jax.network import runtime

T = TypeVar("T")
HEARTBEAT_SECONDS = 30


@functools.cache
def join() -> None:
    """Meet the other processes, if `JAX_COORDINATOR_ADDRESS` says where."""
    runtime.configure()
    address = os.environ.get("JAX_COORDINATOR_ADDRESS")
    if not address or jax.distributed.is_initialized():
        return
    count, index = os.environ.get("JAX_NUM_PROCESSES"), os.environ.get("JAX_PROCESS_ID")
    try:
        # Without the two numbers, jax takes them from SLURM, MPI or the TPU's own settings.
        numbers: dict[str, Any] = {}
        if count or index:
            numbers = {"num_processes": int(count or ""), "process_id": int(index or "")}
            numbers["cluster_detection_method"] = "deactivate"
        jax.distributed.initialize(address, heartbeat_timeout_seconds=HEARTBEAT_SECONDS, **numbers)
    except (ValueError, RuntimeError) as error:
        raise UserError(
            f"could not join the processes at {address}: {error}\n"
            "Set JAX_NUM_PROCESSES, and a JAX_PROCESS_ID from 0 for each, or unset JAX_COORDINATOR_ADDRESS."
        ) from None


def several() -> bool:
    return jax.process_count() > 1


def leading() -> bool:
    """Whether this is the process that writes files and shows results."""
    return jax.process_index() == 0


def fetch(tree: T) -> T:
    """A NumPy copy of a tree of arrays, wherever their shards are."""
    if not several():
        return jax.tree.map(np.array, tree)
    from jax.experimental import multihost_utils

    return multihost_utils.process_allgather(tree, tiled=True)


def any_of(flags: list[bool]) -> list[bool]:
    """For each flag, whether any process has it set."""
    if not several():
        return flags
    from jax.experimental import multihost_utils

    return multihost_utils.process_allgather(np.array(flags)).any(0).tolist()


def from_leader(value: Any) -> Any:
    """The leading process's version of some plain data."""
    if not several():
        return value
    from jax.experimental import multihost_utils

    text = np.frombuffer(json.dumps(value).encode(), np.uint8)
    length = int(multihost_utils.broadcast_one_to_all(np.int32(len(text))))
    return json.loads(multihost_utils.broadcast_one_to_all(np.resize(text, length)).astype(np.uint8).tobytes())
