"""A run as `compare` sees it."""

from dataclasses import dataclass

import numpy as np

from lenet_jax.data.balance import is_unbalanced
from lenet_jax.errors import UserError
from lenet_jax.results.folder import CONFIG, METRICS, PREDICTIONS, RunFolder
from lenet_jax.results.metrics import Metrics
from lenet_jax.results.settings import Settings, flattened, identity
from lenet_jax.results.stored import reading
from lenet_jax.text import command


@dataclass(frozen=True, eq=False)
class ComparedRun:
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


def read_run(folder: RunFolder) -> ComparedRun:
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
    return ComparedRun(folder, settings, metrics, environment["data"], typed, right, unbalanced)
