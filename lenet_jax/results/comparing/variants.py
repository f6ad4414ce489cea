"""Variants: the runs that differ only in seed or fold, which make one row of a comparison."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from lenet_jax.results.comparing.gaps import Gap
from lenet_jax.results.comparing.runs import ComparedRun
from lenet_jax.results.settings import Settings, deciding, identity

Verdict = Literal["best", "tied", "worse", "unranked"]

UNEQUAL_TUNING = 2
"""A row with over this many times another's trials may lead only because it was tuned more."""


class Summary(NamedTuple):
    """A mean over runs, and their standard deviation if there are several."""

    mean: float
    sd: float | None


@dataclass(eq=False)
class Variant:
    """The replicates of one setting, with the verdict on it."""

    runs: list[ComparedRun] = field(default_factory=list)
    settings: Settings = field(default_factory=dict)  # Those that vary within its table.
    verdict: Verdict = "unranked"
    gap: Gap | None = None
    reason: str | None = None  # Why it is unranked, and the remedy.
    ranking: int | None = None  # Variants with the same number were ranked against each other.
    provisional: bool = False
    tried: int = 1  # How many variants it is the best of, under `--by`.
    shared_images: int | None = None  # How many validation images it was scored on, if only on those shared.

    def summary(self, split: str, score: str = "accuracy") -> Summary | None:
        """One score of one split, over the runs that have it. Every fold counts equally."""
        folds: dict[int, list[float]] = {}
        for run in self.runs:
            if not run.diverged and (scores := getattr(run.metrics, split)):
                folds.setdefault(run.fold, []).append(getattr(scores, score))
        values = [value for fold in folds.values() for value in fold]
        if not values:
            return None
        mean = statistics.fmean(map(statistics.fmean, folds.values()))
        return Summary(mean, float(np.std(values, ddof=1)) if len(values) > 1 else None)

    def tuned_less_than(self, other: "Variant") -> bool:
        return other.tried > UNEQUAL_TUNING * self.tried

    @property
    def folds(self) -> list[list[ComparedRun]]:
        """The runs of each fold."""
        return [[run for run in self.runs if run.fold == fold] for fold in sorted({run.fold for run in self.runs})]

    @property
    def diverged(self) -> bool:
        return any(run.diverged for run in self.runs)

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(run.name for run in self.runs if run.name))

    @property
    def tags(self) -> list[str]:
        return list(dict.fromkeys(tag for run in self.runs for tag in run.tags))

    @property
    def parameters(self) -> int:
        return self.runs[0].metrics.parameters

    @property
    def seconds(self) -> float:
        """The mean time that a run spent training."""
        return statistics.fmean(run.metrics.seconds.train for run in self.runs)

    @property
    def folders(self) -> list[Path]:
        return [run.folder.path for run in self.runs]


def find_variants(runs: Sequence[ComparedRun]) -> tuple[list[Variant], list[ComparedRun]]:
    """The variants, and the runs left out because another has the same seed and fold."""
    alike: dict[str, list[ComparedRun]] = {}
    for run in runs:
        alike.setdefault(identity(deciding(run.settings)), []).append(run)
    variants, repeats = [], []
    for members in (members for candidates in alike.values() for members in _by_data(candidates)):
        # The last found is the latest. A divergence is evidence, though, which no repeat may hide.
        replicates = {(run.seed, run.fold): run for run in sorted(members, key=lambda run: run.diverged)}
        variants.append(Variant([replicates[key] for key in sorted(replicates)]))
        repeats += [run for run in members if replicates[run.seed, run.fold] is not run]
    return variants, repeats


def _by_data(runs: list[ComparedRun]) -> list[list[ComparedRun]]:
    """Part runs by their images. Folds of one data set have different images, so their path joins them."""
    parts: list[list[ComparedRun]] = []
    for run in runs:
        same = (part for part in parts if any(other.data == run.data for other in part))
        sibling = (
            part
            for part in parts
            if all(other.fold != run.fold for other in part) and any(other.source == run.source for other in part)
        )
        if part := next(same, None) or next(sibling, None):
            part.append(run)
        else:
            parts.append([run])
    return parts
