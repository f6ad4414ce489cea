"""How training tells the outside what is happening. No jax."""

from collections.abc import Sequence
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
