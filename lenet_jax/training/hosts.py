"""Several processes as one, through `jax.distributed`. With one process, everything here does nothing."""

import functools
import json
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import jax
import numpy as np

from lenet_jax.errors import LostPeerError, UserError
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
    # That service would take over SIGTERM, which here saves and stops every process.
    jax.config.update("jax_enable_preemption_service", False)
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


@contextmanager
def in_contact() -> Iterator[None]:
    """Turn the error of an exchange that nobody answered into a `LostPeerError`."""
    try:
        yield
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if not several() or "RESOURCE_EXHAUSTED" in str(error):
            raise
        cause = str(error).partition("\n")[0]
        raise LostPeerError(f"Lost contact with another process: {cause}") from error


def fetch(tree: T) -> T:
    """A NumPy copy of a tree of arrays, wherever their shards are."""
    if not several():
        return jax.tree.map(np.array, tree)
    from jax.experimental import multihost_utils

    return multihost_utils.process_allgather(tree, tiled=True)


@in_contact()
def any_of(flags: list[bool]) -> list[bool]:
    """For each flag, whether any process has it set."""
    if not several():
        return flags
    from jax.experimental import multihost_utils

    return multihost_utils.process_allgather(np.array(flags)).any(0).tolist()


def agreed(stop: threading.Event) -> bool:
    """Whether any process has been asked to stop. If so, this one has been too."""
    if stopping := any_of([stop.is_set()])[0]:
        stop.set()
    return stopping


@in_contact()
def from_leader(value: Any) -> Any:
    """The leading process's version of some plain data."""
    if not several():
        return value
    from jax.experimental import multihost_utils

    text = np.frombuffer(json.dumps(value).encode(), np.uint8)
    length = int(multihost_utils.broadcast_one_to_all(np.int32(len(text))))
    return json.loads(multihost_utils.broadcast_one_to_all(np.resize(text, length)).astype(np.uint8).tobytes())
