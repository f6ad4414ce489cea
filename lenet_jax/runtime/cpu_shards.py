"""Sharing one run between a CPU's cores.

Left to itself, XLA splits every loop between the cores, which then pass each result through their caches. A shard is a
CPU device that takes its own part of the batch through the whole step, so that only the gradients change hands.
"""

import functools
import os
import threading
from typing import Any

from jaxlib import xla_client

_making = threading.Lock()


def shard_devices(count: int, threads: int) -> tuple[Any, ...]:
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
