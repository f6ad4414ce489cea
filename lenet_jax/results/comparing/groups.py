"""Runs as `compare` sees them, and groups of those that differ only in seed or fold."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from lenet_jax.data.balance import is_unbalanced
from lenet_jax.errors import UserError
from lenet_jax.results.comparing.gaps import Gap
from lenet_jax.results.folder import CONFIG, METRICS, PREDICTIONS, RunFolder
from lenet_jax.results.metrics import Metrics
from lenet_jax.results.settings import Settings, deciding, flattened, identity
from lenet_jax.results.stored import reading
from lenet_jax.text import command

Verdict = Literal["best", "tied", "worse", "unranked"]


@dataclass(frozen=True, eq=False)
class Run:
    """A run that finished or diverged."""

    folder: RunFolder
    settings: Settings
    metrics: Metrics
    fingerprints: dict[str, str | None]  # By split.
    typed: frozenset[str]  # The keys that its command line set.
    right: np.ndarray | None  # For each validation image.
    unbalanced: bool

    @property
    def seed(self) -> int:
        return self.settings["seed"]

    @property
    def fold(self) -> int:
        return self.settings["data.fold"]

    @property
    def source(self) -> str:
        """The data's path, or else its name."""
        return str(self.settings.get("data.path") or self.settings["data.name"])

    @property
    def diverged(self) -> bool:
        return self.metrics.status == "diverged"

    @property
    def data(self) -> tuple[str | None, str | None]:
        """What identifies its training and validation images."""
        return self.fingerprints.get("train"), self.fingerprints.get("validation")


def read_run(folder: RunFolder) -> Run:
    """Read a run, or raise a `UserError` that says why it cannot be compared."""
    path = folder.path
    if not folder.has_metrics():
        raise UserError(f"{path}: there is no {METRICS}. The folder is not a lenet_jax run, or its run never started.")
    metrics = folder.read_metrics()
    if metrics.status == "failed":
        raise UserError(f"{path}: the run failed: {metrics.message or 'see its log'}")
    if metrics.status in ("running", "interrupted"):
        raise UserError(f"{path}: unfinished ({metrics.status}). If it has stopped: {command('resume', path)}")
    with reading(path / CONFIG):
        settings = flattened(folder.read_settings())
        identity(settings)  # Fails on values that no config holds, such as dates.
        if [type(settings[key]) for key in ("seed", "data.fold", "data.name", "model.name")] != [int, int, str, str]:
            raise ValueError("a seed, a fold or a name has the wrong type")
    environment = folder.read_environment()
    typed = frozenset(word.partition("=")[0].lstrip("+") for word in environment.get("command", ()))
    right, unbalanced = None, False
    if metrics.status == "finished" and (scores := metrics.validation or metrics.test):
        split = "validation" if metrics.validation else "test"
        with reading(path / PREDICTIONS, limit=None):
            found = folder.read_predictions(len(metrics.classes), (split,))[split]
            if abs(np.mean(found.labels == found.predicted) - scores.accuracy) > 1e-6:
                raise ValueError(f"it disagrees with {METRICS}")
        right = found.labels == found.predicted if metrics.validation else None
        unbalanced = is_unbalanced(np.bincount(found.labels))
    return Run(folder, settings, metrics, environment["data"], typed, right, unbalanced)


class Summary(NamedTuple):
    """A mean over runs, and their standard deviation if there are several."""

    mean: float
    sd: float | None


@dataclass(eq=False)
class Group:
    """The replicates of one setting, with the verdict on it."""

    runs: list[Run] = field(default_factory=list)
    settings: Settings = field(default_factory=dict)  # Those that vary within its table.
    verdict: Verdict = "unranked"
    gap: Gap | None = None
    reason: str | None = None  # Why it is unranked, and the remedy.
    ranking: int | None = None  # Groups with the same number were ranked against each other.
    provisional: bool = False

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


def grouped(runs: Sequence[Run]) -> tuple[list[Group], list[Run]]:
    """The groups, and the runs left out because another has the same seed and fold."""
    alike: dict[str, list[Run]] = {}
    for run in runs:
        alike.setdefault(identity(deciding(run.settings)), []).append(run)
    groups, repeats = [], []
    for members in (members for candidates in alike.values() for members in _by_data(candidates)):
        # The last found is the latest. A divergence is evidence, though, which no repeat may hide.
        replicates = {(run.seed, run.fold): run for run in sorted(members, key=lambda run: run.diverged)}
        groups.append(Group([replicates[key] for key in sorted(replicates)]))
        repeats += [run for run in members if replicates[run.seed, run.fold] is not run]
    return groups, repeats


def _by_data(runs: list[Run]) -> list[list[Run]]:
    """Part runs by their images. Folds of one data set have different images, so their path joins them."""
    parts: list[list[Run]] = []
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
