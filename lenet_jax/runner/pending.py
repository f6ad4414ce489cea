"""`jobs.json`: all of a sweep's jobs in one file, while their folders are being made, so that a kill loses none."""

import json
from collections.abc import Sequence
from pathlib import Path

from lenet_jax.config.migration import migrated
from lenet_jax.config.run import Config
from lenet_jax.config.spec import Spec
from lenet_jax.files import write_whole
from lenet_jax.results.folder import PENDING, RunFolder
from lenet_jax.results.stored import reading
from lenet_jax.runner.session import Session
from lenet_jax.runtime.hosts import by_leader
from lenet_jax.training.job import Job


class Pending(Spec):
    """A sweep's command line, and the config of each job."""

    command: tuple[str, ...]
    configs: tuple[Config, ...]


def create_sweep(session: Session, jobs: Sequence[Job]) -> list[RunFolder]:
    """Make the numbered folders of a sweep."""
    pending = {"command": session.arguments, "configs": [job.config.model_dump() for job in jobs]}
    by_leader(lambda: write_whole(session.folder / PENDING, json.dumps(pending)))
    runs = session.create(jobs)
    by_leader((session.folder / PENDING).unlink)
    return runs


def read_pending(folder: Path) -> Pending | None:
    """The jobs of a sweep that stopped before it had all its folders."""
    if not (folder / PENDING).exists():
        return None
    with reading(folder / PENDING, AttributeError):
        found = json.loads((folder / PENDING).read_bytes())
        return Pending.model_validate(found | {"configs": [migrated(config, folder) for config in found["configs"]]})
