"""Random numbers as a pure function of counters, such as (seed, step, image, pixel).

No generator state exists, so a draw does not depend on resuming, on a run's place in a population, on memory layout
or on how a batch is split. Only operators are used, so NumPy and jax arrays give the same bits.
"""

from typing import Any

import numpy as np

# What a run's seed is folded with, so that its uses draw unrelated numbers.
ORDER, AUGMENT, DROPOUT = range(3)


def _mix(bits: Any) -> Any:
    """MurmurHash3's 32-bit finaliser: a bijection in which every input bit affects every output bit."""
    bits = (bits ^ (bits >> 16)) * np.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * np.uint32(0xC2B2AE35)
    return bits ^ (bits >> 16)


def fold(key: Any, *counters: Any) -> Any:
    """Random uint32 bits for a uint32 key and these counters. The result serves as a key in turn."""
    with np.errstate(over="ignore"):
        for counter in counters:
            counter = np.uint32(counter) if isinstance(counter, int) else counter.astype(np.uint32)
            key = _mix(key ^ _mix(counter + np.uint32(0x9E3779B9)))
    return key


def uniform(key: Any, *counters: Any) -> Any:
    """float32 values in [0, 1)."""
    return (fold(key, *counters) >> 8).astype(np.int32).astype(np.float32) * np.float32(2**-24)
