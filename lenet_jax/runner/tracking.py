"""`train.mlflow`: a process beside the training copies its folder to MLflow, so that no server can hold up a run."""

import contextlib
import importlib.util
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from lenet_jax.errors import UserError
from lenet_jax.results.folder import find_runs
from lenet_jax.runner.session import Session
from lenet_jax.text import command

# How long the copy may go on after training: so many seconds, and some more for each run.
SECONDS_TO_FINISH, SECONDS_FOR_A_RUN = 20.0, 1.0
SECONDS_AFTER_A_STOP = 5.0
NO_TELEMETRY = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true"}
# MLflow's own defaults retry for minutes. The copy tries again anyway, as long as training lasts.
IMPATIENCE = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_TIMEOUT": "30"}


def check_mlflow() -> None:
    """Refuse `train.mlflow` without its extra. Importing MLflow here would take seconds."""
    if not importlib.util.find_spec("mlflow"):
        raise UserError('train.mlflow needs the `mlflow` extra. In the project\'s folder, run: pip install ".[mlflow]"')


@contextlib.contextmanager
def copied_to_mlflow(session: Session) -> Iterator[None]:
    """Keep MLflow up to date with the session's folder while inside, and give it a short time to catch up after."""
    environment = IMPATIENCE | dict(os.environ) | NO_TELEMETRY | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(
            [sys.executable, "-P", "-m", "lenet_jax.results.mlflow_copy", session.folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            env=environment,
            start_new_session=True,  # Ctrl-C is for the training. The copy ends when its input closes.
        ) as copy,
    ):
        try:
            yield
            in_time = _finished(copy, session.folder, session.stop.is_set())
        finally:
            copy.kill()
        if in_time and not copy.returncode:
            session.observer.note("Logged to MLflow.")
            return
        errors.seek(0)
        said = errors.read().decode(errors="replace").strip().splitlines()
        cause = said[-1][:300] if in_time and said else "it did not answer in time"
        session.observer.note(
            f"MLflow does not have all the results: {cause.rstrip('.')}. Nothing is lost. "
            f"To send them again: {command('resume', session.folder)}"
        )


def _finished(copy: "subprocess.Popen[bytes]", folder: Path, stopped: bool) -> bool:
    if copy.stdout and not stopped:
        copy.stdout.readline()  # It has imported MLflow. Only the server's time counts.
    seconds = SECONDS_AFTER_A_STOP if stopped else SECONDS_TO_FINISH + SECONDS_FOR_A_RUN * len(find_runs(folder))
    try:
        copy.communicate(timeout=seconds)
    except subprocess.TimeoutExpired:
        return False
    return True
