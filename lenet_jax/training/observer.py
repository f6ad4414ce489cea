"""How training tells the outside what is happening."""

import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

from lenet_jax.progress import Advance, untracked
from lenet_jax.results.folder import RunFolder
from lenet_jax.results.metrics import Metrics
from lenet_jax.results.rows import Row
from lenet_jax.training.job import Job


class Observer:
    """Hears everything and shows nothing. Events may come from several threads."""

    def track(self, description: str, total: int) -> AbstractContextManager[Advance]:
        """Slow work other than training."""
        return untracked(description, total)

    def started(self, jobs: Sequence[Job], device: str) -> None:
        """These jobs are about to train."""

    def advanced(self, steps: int, loss: float | None) -> None:
        """One job has this many fewer steps to go, and this latest loss."""

    def epoch_ended(self, job: Job, row: Row) -> None:
        """A job has a new row of history."""

    def ended(self, job: Job, folder: RunFolder, metrics: Metrics) -> None:
        """A job has finished, diverged, failed or been interrupted."""

    def stopped(self) -> None:
        """Training is over, however it went."""

    def note(self, message: str) -> None:
        """Something that the user should know."""


class EpochCallback(Observer):
    """Also calls `on_epoch` with each row of history, never twice at once. An error there fails its job, and is kept.

    It goes before the observer that it adds to: `class Both(EpochCallback, Display)`.
    """

    def __init__(self, on_epoch: Callable[[Row], object] | None, **options: object) -> None:
        super().__init__(**options)
        self.errors: list[Exception] = []
        self._on_epoch, self._calling, self._heard = on_epoch, threading.Lock(), set[Job]()

    def epoch_ended(self, job: Job, row: Row) -> None:
        super().epoch_ended(job, row)
        self._heard.add(job)
        self._call(row)

    def ended(self, job: Job, folder: RunFolder, metrics: Metrics) -> None:
        super().ended(job, folder, metrics)
        if self._on_epoch and metrics.epochs and job not in self._heard:  # It trained on a cluster.
            for row in folder.read_history():
                self._call(row)

    def _call(self, row: Row) -> None:
        try:
            if self._on_epoch:
                with self._calling:
                    self._on_epoch(dict(row))
        except Exception as error:
            self.errors.append(error)
            raise
