"""Which image comes when. A shuffle that needs no sort and no state, for NumPy and jax alike."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lenet_jax import noise

ROUNDS = 40


def _repeat(start: int, stop: int, body: Callable[[int, Any], Any], value: Any) -> Any:
    for number in range(start, stop):
        value = body(number, value)
    return value


def shuffled(seed: Any, epoch: Any, positions: Any, count: int, loop: Callable[..., Any] = _repeat) -> Any:
    """Where uint32 `positions` fall in this epoch's permutation of `count` images. Positions wrap around.

    This is the swap-or-not shuffle of Hoang, Morris and Rogaway: each round pairs every index with another, and a
    coin that both of them see says whether they trade places.
    """
    key, size = noise.fold(seed, noise.ORDER, epoch), np.uint32(count)

    def swap(number: Any, index: Any) -> Any:
        round_key = noise.fold(key, number)
        partner = round_key % size + size - index
        partner = partner - size * (partner >= size)
        coin = noise.fold(round_key, index + (partner > index) * (partner - index)) & 1
        return index + coin * (partner - index)

    return loop(0, ROUNDS, swap, positions % size)
