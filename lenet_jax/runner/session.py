"""Training in one output folder: a run's, or a sweep's."""

import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from lenet_jax.errors import LostPeerError, UserError
from lenet_jax.results.folder import RunFolder, job_folder, locked
from lenet_jax.runner.plan import Planner
from lenet_jax.runtime.hosts import by_leader
from lenet_jax.runtime.machine import versions
from lenet_jax.runtime.memory import reusing_memory
from lenet_jax.runtime.signals import stopping_on_signals
from lenet_jax.text import command
from lenet_jax.training.job import Job
from lenet_jax.training.observer import Observer

OVER = ("finished", "diverged")
"""Training again would change nothing."""
STOPPING = "Stopping at the next chance to save. Press Ctrl-C again to leave at once."


class Session:
    """The caller holds the lock on `folder`. A sweep's jobs are locked one by one while they train."""

    def __init__(
        self,
        folder: Path,
        arguments: Sequence[str] = (),
        observer: Observer | None = None,
        planner: Planner | None = None,
        writes: bool = True,
    ) -> None:
        self.folder, self.arguments, self.writes = folder, arguments, writes
        self.observer = observer or Observer()
        self.planner = planner or Planner(self.observer.track)
        self.stop = threading.Event()
        """Set once a signal has asked for training to stop."""

    def train(self, jobs: Sequence[Job], first_number: int = 0) -> list[RunFolder]:
        """Train new jobs into the sweep's numbered folders."""
        folders = self.create(jobs, first_number)
        self.finish(dict(zip(jobs, folders, strict=True)))
        return folders

    def create(self, jobs: Sequence[Job], first_number: int | None = 0) -> list[RunFolder]:
        """Give each job all that `resume` needs: a numbered folder or, with no number, the session's own."""
        folders = [
            RunFolder(self.folder if first_number is None else job_folder(self.folder, first_number + number))
            for number in range(len(jobs))
        ]

        def write() -> None:
            for job, folder in zip(jobs, folders, strict=True):
                folder.write_config(job.config)
                self._describe(job, folder, devices=None, alone=len(jobs) == 1)
                folder.write_metrics(job.metrics("running"))

        by_leader(write)
        return folders

    def unfinished(self, folders: Sequence[RunFolder]) -> dict[Job, RunFolder]:
        """The jobs of those folders that still have training to do, on the data that they began with."""
        jobs = {}
        for folder in folders:
            if folder.has_metrics() and folder.read_metrics().status in OVER:
                continue
            job = self.planner.job(folder.read_config())
            if folder.has_metrics() and folder.read_environment()["data"] != _fingerprints(job):
                raise UserError(
                    f"{folder.path}: the data has changed since this run began. "
                    "Put it back as it was, or start a new run."
                )
            jobs[job] = folder
        return jobs

    def finish(self, folders: dict[Job, RunFolder]) -> None:
        """Train jobs to their end, each from its folder's checkpoint if there is one."""
        if not folders:
            return
        with reusing_memory(), stopping_on_signals(self.stop, lambda: self.observer.note(STOPPING)):
            from lenet_jax.runtime import devices
            from lenet_jax.training.scheduler import Scheduler

            def describe() -> bool:
                # A job that has the machine to itself rounds differently, so a resumed one goes on as it began.
                began_alone = [run.has_metrics() and run.read_environment().get("alone") for run in folders.values()]
                for (job, run), alone in zip(folders.items(), began_alone, strict=True):
                    kinds = [f"{d.platform}: {d.device_kind}" for d in devices.available(job.config)]
                    self._describe(job, run, kinds, bool(alone))
                return began_alone == [True]

            try:
                Scheduler(folders, self.observer, self.stop, self._hold).run(alone=by_leader(describe))
            except LostPeerError as error:
                raise LostPeerError(
                    f"{error}\nTo continue, run on every host: {command('resume', self.folder)}"
                ) from None

    def _hold(self, run: RunFolder) -> AbstractContextManager[object]:
        return locked(run.path) if self.writes and run.path != self.folder else nullcontext()

    def _describe(self, job: Job, folder: RunFolder, devices: list[str] | None, alone: bool) -> None:
        machine = {"versions": versions() if devices else None, "devices": devices, "alone": alone}
        folder.write_environment({**machine, "command": list(self.arguments), "data": _fingerprints(job)})


def _fingerprints(job: Job) -> dict[str, str | None]:
    return {name: split.fingerprint if split else None for name, split in job.dataset.splits.items()}
