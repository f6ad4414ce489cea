"""Two runs side by side: their settings, and the images that one fixed and the other broke."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from lenet_jax.results.comparing.overlap import image_keys, overlaps, positions
from lenet_jax.results.comparing.runs import ComparedRun
from lenet_jax.results.predictions import SCORED_SPLITS, Predictions
from lenet_jax.results.settings import INERT_KEYS, value_text, varying
from lenet_jax.text import counted


@dataclass(frozen=True, eq=False)
class Changes:
    """What the second run did to a split's images. `fixed` are positions in `first`, and `broke` in `second`."""

    split: str
    first: Predictions
    second: Predictions
    fixed: np.ndarray
    broke: np.ndarray

    def __str__(self) -> str:
        return f"On {self.split}, B fixed {counted(len(self.fixed), 'image')} and broke {len(self.broke):,}."

    def names(self) -> dict[str, list[str]]:
        return {"fixed": list(map(self.first.name, self.fixed)), "broke": list(map(self.second.name, self.broke))}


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
        changes = {each.split: each.names() for each in self.changes}
        settings = {key: list(values) for key, values in self.settings.items()}
        return {"folders": [str(run.folder.path) for run in self.runs], "settings": settings, **changes}


def _changes(*runs: ComparedRun) -> Iterator[Changes]:
    for split in SCORED_SPLITS if runs[0].metrics.classes == runs[1].metrics.classes else ():
        first, second = (run.predictions(split) for run in runs)
        if not (first and second):
            continue
        if runs[0].fingerprints.get(split) == runs[1].fingerprints.get(split):
            places = [np.arange(len(first.labels)), np.arange(len(second.labels))]
        elif len(found := overlaps([[image_keys(first)], [image_keys(second)]])) == 1:
            places = [positions(image_keys(each), found[0].shared[0]) for each in (first, second)]
        else:
            continue
        if np.array_equal(first.labels[places[0]], second.labels[places[1]]):
            was, now = (first.predicted == first.labels)[places[0]], (second.predicted == second.labels)[places[1]]
            yield Changes(split, first, second, np.sort(places[0][now & ~was]), np.sort(places[1][was & ~now]))
