"""Keeping a CPU's working memory from one chunk of steps to the next."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

# glibc's `mallopt` parameters, each with the value for training and its default.
TRIM_THRESHOLD, MMAP_MAX, ARENA_MAX = -1, -4, -8
SETTINGS = {TRIM_THRESHOLD: (2**31 - 1, 2**17), MMAP_MAX: (0, 2**16)}


@contextmanager
def reusing_memory() -> Iterator[None]:
    """XLA frees its scratch space after every call, and glibc hands large blocks straight back to the system.

    Faulting them in again takes up to a third of a large network's time. This keeps them, in one heap for all the
    threads that start from now on.
    """
    if platform.libc_ver()[0] != "glibc" or any(name.startswith("MALLOC_") for name in os.environ):
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(ARENA_MAX, 1)
    for parameter, (value, _) in SETTINGS.items():
        libc.mallopt(parameter, value)
    try:
        yield
    finally:
        for parameter, (_, default) in SETTINGS.items():
            libc.mallopt(parameter, default)
        libc.malloc_trim(0)
