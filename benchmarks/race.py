"""The method: contestants take turns, and each one's figure is its median."""

import math
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.processes import ProgramError

DROP = 1.5
"""A peer that takes this many times the best peer's time is stopped, and has no further turn in that row."""


@dataclass(frozen=True)
class Sample:
    """One measurement. `seconds` is for a step or a whole process, and is only a lower bound if `stopped`."""

    seconds: float
    accuracy: float | None
    stopped: bool = False
    anonymous_bytes: int = 0


Samples = dict[str, list[Sample]]


def race(own: dict[str, Callable[[], Sample]], peers: dict[str, Callable[[float], Sample]], repeats: int) -> Samples:
    """Measure the product's variants, then the peers, in each round. A peer is told when it may give up.

    A peer that fails is left with no samples.
    """
    samples: Samples = {name: [] for name in (*own, *peers)}
    remaining = list(peers)
    for turn in range(repeats):
        for name, measure in own.items():
            samples[name].append(measure())
        for name in remaining:
            try:
                samples[name].append(peers[name](math.inf if turn else DROP * _best(samples, remaining)))
            except ProgramError as error:
                print(f"{name} failed:\n{error}", file=sys.stderr)
                samples[name] = []
        bar = math.inf if turn else DROP * _best(samples, remaining)
        remaining = [name for name in remaining if median(samples[name]) < bar]
    return samples


def median(samples: list[Sample]) -> float:
    return statistics.median(sample.seconds for sample in samples) if samples else math.inf


def _best(samples: Samples, names: list[str]) -> float:
    return min(median(samples[name]) for name in names) if names else math.inf
