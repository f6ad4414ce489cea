"""Keeping a CPU's working memory from one chunk of steps to the next."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

# glibc's `mallopt` parameters, each with the value for training and its default.
TRIM_THRESHOLD, MMAP_MAX, ARENA_MAX = -1, -4, -8
SETTINGS = {TRIM_THRESHOLD: (2**31 - 1, 2**17), MMAP_MAX: (0, 2**16)}


def _glibc() -> ctypes.CDLL | None:
    """The C library, if it is glibc and the user has not tuned its allocator."""
    tuned = any(name.startswith("MALLOC_") for name in os.environ)
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" and not tuned else None


def share_one_heap() -> None:
    """Have new threads use the main heap, the only one that can keep large blocks. Call it before jax starts any."""
    if libc := _glibc():
        libc.mallopt(ARENA_MAX, 1)


@contextmanager
def reusing_memory() -> Iterator[None]:
    """XLA frees its scratch space after every call, and glibc hands large blocks straight back to the system.

    Faulting them in again takes up to a third of a large network's time, so this keeps them.
    """
    if not (libc := _glibc()):
        yield
        return
    share_one_heap()
    for parameter, (value, _) in SETTINGS.items():
        libc.mallopt(parameter, value)
    try:
        yield
    finally:
        for parameter, (_, default) in SETTINGS.items():
            libc.mallopt(parameter, default)
        libc.malloc_trim(0)
