"""Two runs side by side: their settings, and the images that one fixed and the other broke."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from lenet_jax.results.comparing.runs import ComparedRun
from lenet_jax.results.predictions import SCORED_SPLITS, Predictions
from lenet_jax.results.settings import INERT_KEYS, value_text, varying
from lenet_jax.text import counted


@dataclass(frozen=True, eq=False)
class Changes:
    """What the second run did to the images of one split. `fixed` and `broke` are positions."""

    split: str
    first: Predictions
    second: Predictions
    fixed: np.ndarray
    broke: np.ndarray

    def __str__(self) -> str:
        return f"On {self.split}, B fixed {counted(len(self.fixed), 'image')} and broke {len(self.broke):,}."

    def names(self, positions: np.ndarray) -> list[str]:
        return [self.second.name(position) for position in positions]


class RunDiff:
    """What differs between run A and run B, in the order found."""

    def __init__(self, first: ComparedRun, second: ComparedRun) -> None:
        self.runs = first, second
        configs = [{key: value for key, value in run.settings.items() if key not in INERT_KEYS} for run in self.runs]
        before, after = varying(configs, first.typed | second.typed)
        self.settings = {key: (before.get(key), after.get(key)) for key in before | after}
        self.changes = list(_changes(first, second))

    def rows(self) -> list[list[str]]:
        """The difference in settings, under a header."""
        return [["Setting", "A", "B"], *([key, *map(value_text, values)] for key, values in self.settings.items())]

    def to_json(self) -> dict[str, Any]:
        changes = {
            each.split: {"fixed": each.names(each.fixed), "broke": each.names(each.broke)} for each in self.changes
        }
        return {"folders": [str(run.folder.path) for run in self.runs], "settings": self.settings, **changes}


def _changes(*runs: ComparedRun) -> Iterator[Changes]:
    for split in SCORED_SPLITS:
        images = {(run.fingerprints.get(split), run.metrics.classes) for run in runs}
        if len(images) == 1 and all(getattr(run.metrics, split) and not run.diverged for run in runs):
            first, second = (run.folder.read_predictions(len(run.metrics.classes), (split,)).get(split) for run in runs)
            if first and second and np.array_equal(first.labels, second.labels):
                was, now = first.predicted == first.labels, second.predicted == second.labels
                yield Changes(split, first, second, np.flatnonzero(now & ~was), np.flatnonzero(was & ~now))
