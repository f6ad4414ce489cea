import os
import subprocess
import sys

import pytest

from lenet_jax.training import compiling
from tests.training import tiny

# The real program in short chunks. With KILL_AT_SAVE=N, it dies when its Nth checkpoint is written but not in place.
PROGRAM = f"""
import itertools, os, pathlib, sys, psutil
from lenet_jax.cli.main import program
from lenet_jax.training import compiling

compiling.MOST_CHUNK_STEPS = {tiny.CHUNK}
saves, replace = itertools.count(1), pathlib.Path.replace

def replace_or_die(scratch, path):
    if path.name == "checkpoint.safetensors" and str(next(saves)) == os.environ.get("KILL_AT_SAVE"):
        psutil.Process().kill()
    return replace(scratch, path)

pathlib.Path.replace = replace_or_die
exec(os.environ.get("PRELUDE", ""))
sys.exit(program())
"""


@pytest.fixture(scope="module", autouse=True)
def _short_chunks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(compiling, "MOST_CHUNK_STEPS", tiny.CHUNK)
        yield


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    return tiny.write_data(tmp_path_factory.mktemp("data") / "bars.npz")


@pytest.fixture(scope="session")
def plain(data):
    """The argument for a linear network of two layers."""
    return tiny.write_experiment(data.with_name("plain.yaml"), tiny.PLAIN, data)


@pytest.fixture(scope="session")
def full(data):
    """The argument for a run with momentum, a schedule, dropout, batch norm, augmentation and averaging."""
    return tiny.write_experiment(data.with_name("full.yaml"), tiny.FULL, data)


@pytest.fixture(scope="module")
def unbroken(full, tmp_path_factory, _short_chunks):
    """Seeds 0 to 2 of `full`, each trained alone on one device."""
    return tiny.train(tmp_path_factory.mktemp("unbroken"), full, "--multirun", "seed=0,1,2")


@pytest.fixture
def start(tmp_path):
    """Start `PROGRAM` in a process of its own. Keywords set environment variables."""
    started = []

    def run(*arguments, **variables):
        started.append(
            subprocess.Popen(
                [sys.executable, "-c", PROGRAM, *map(str, arguments)],
                cwd=tmp_path,
                env={**os.environ, "JAX_PLATFORMS": "cpu", **variables},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
            )
        )
        return started[-1]

    yield run
    for process in started:
        process.kill()
        process.wait()
        process.stdout.close()
