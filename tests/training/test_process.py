"""What training leaves of a script's process, and how it fares without jax's private calls."""

import subprocess
import sys

import jax

from lenet_jax.results.folder import RunFolder
from lenet_jax.runtime import settings
from tests.training import tiny

SCRIPT = """
import ctypes, gc, os, signal, sys, jax, psutil, lenet_jax
from lenet_jax.runtime import devices, memory
from lenet_jax.training import scheduler

def state():
    files = psutil.Process().rlimit(psutil.RLIMIT_NOFILE) if psutil.LINUX else None
    ours = {name: value for name, value in os.environ.items() if name.startswith(("XLA", "JAX", "PJRT"))}
    return dict(jax.config.values), ours, files, gc.get_threshold(), signal.getsignal(signal.SIGINT)

if psutil.LINUX:
    psutil.Process().rlimit(psutil.RLIMIT_NOFILE, (500, psutil.Process().rlimit(psutil.RLIMIT_NOFILE)[1]))
memory.ARENA_MAX = None  # No process can take this one back, so setting it must fail here.
scheduler.place = lambda jobs, **_: devices.Placement(tuple(jax.devices()[:1]), size=2)
before = state()
lenet_jax.train(sys.argv[1], "--multirun", "seed=0,1", progress=False)
assert state() == before
"""
NEWER_JAX = """
import jax, jaxlib, types
from lenet_jax.runtime import settings
jaxlib.xla_client = types.SimpleNamespace()
sys.modules["jax.experimental.serialize_executable"] = None
settings.NEWEST_KNOWN_JAX, settings.NO_UNROLLING = (0, 0), "--xla_gone=true"
options = settings.compiler_options
settings.compiler_options = lambda *a, **k: {"xla_gone": 1, **options(*a, **k)}
"""


def test_the_python_api_leaves_the_process_as_it_found_it(plain, tmp_path):
    subprocess.run([sys.executable, "-c", SCRIPT, plain], check=True, cwd=tmp_path, timeout=300)


def test_a_run_goes_on_without_the_private_calls_and_flags(start, plain, tmp_path):
    process = start(plain, "hydra.run.dir=run", PRELUDE=NEWER_JAX, LENET_JAX_CACHE=str(tmp_path / "cache"))

    assert process.wait(300) == 0, process.stdout.read()
    assert not (tmp_path / "cache/compiled").exists()
    tiny.assert_close_run(RunFolder(tmp_path / "run"), tiny.train(tmp_path / "usual", plain))


def test_a_newer_jax_keeps_a_flag_that_it_knows(tmp_path, monkeypatch):
    monkeypatch.setenv("LENET_JAX_CACHE", str(tmp_path))
    monkeypatch.setenv("XLA_FLAGS", "--xla_dump_to=")
    monkeypatch.setattr(settings, "NEWEST_KNOWN_JAX", (0, 0))

    assert settings.xla_variables()["XLA_FLAGS"] == f"{settings.NO_UNROLLING} --xla_dump_to="
    assert (tmp_path / "xla_flags" / jax.__version__).exists()
