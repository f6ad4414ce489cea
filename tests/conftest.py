import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

ROOT = Path(__file__).parent.parent

# Kept between test runs, because compiling is most of their time, and apart from the user's own cache.
os.environ["LENET_JAX_CACHE"] = str(ROOT / ".pytest_cache" / "lenet_jax")
os.environ["HF_HUB_OFFLINE"] = "1"


def pytest_sessionstart():
    """Whichever test first uses jax, XLA must read the flags that the real command gives it."""
    from lenet_jax.runtime import settings

    settings.configure()


def pytest_make_parametrize_id(val, argname):
    # Archives hold the time at which they were made, and parallel workers must agree on the tests' names.
    return argname if isinstance(val, bytes) else None


@pytest.fixture(autouse=True, scope="session")
def _auto_is_lenet5():
    """Colour test data would get a recipe for photos, which takes long. Gives the function that chooses one."""
    from lenet_jax.runner import starting_point

    with pytest.MonkeyPatch.context() as patch:
        automatic = starting_point.automatic
        patch.setattr(starting_point, "automatic", lambda *_: {})
        yield automatic


@pytest.fixture
def _automatic_recipes(_auto_is_lenet5, monkeypatch):
    """Lets `model=auto` choose as it does for users."""
    monkeypatch.setattr("lenet_jax.runner.starting_point.automatic", _auto_is_lenet5)


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Run a command in this process, in an empty folder. Gives its `code`, `out` and `err`."""
    from lenet_jax.cli.main import main

    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        code = main([str(argument) for argument in arguments])
        captured = capsys.readouterr()
        return SimpleNamespace(code=code, out=captured.out, err=captured.err)

    return run


@pytest.fixture
def process(tmp_path):
    """Like `cli`, in a process of its own. Keywords set environment variables."""

    def run(*arguments, **variables):
        done = subprocess.run(
            [sys.executable, "-m", "lenet_jax", *map(str, arguments)],
            cwd=tmp_path,
            env={**os.environ, **variables},
            capture_output=True,
            encoding="utf-8",
            timeout=300,
        )
        return SimpleNamespace(code=done.returncode, out=done.stdout, err=done.stderr)

    return run


@pytest.fixture
def registered(_own_registry):
    """Register a Flax module as the model or layer `own`, for one test. Gives its settings."""
    from lenet_jax.config import registry

    def register(module, kind=registry.model, **keys):
        kind("own")(module)
        return kind.validate({kind.tag: "own", **keys})

    return register


@pytest.fixture
def _own_registry(monkeypatch):
    """Forget the plug-ins that a test registers or loads."""
    from lenet_jax import text
    from lenet_jax.config.registry import KINDS
    from lenet_jax.runtime import plugins

    for kind in KINDS:
        monkeypatch.setattr(kind, "_entries", dict(kind.entries))
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for files in plugins.loaded_files.values():
        for file in files:
            sys.modules.pop(file.stem, None)
    plugins.loaded_files.clear()
    text.CARRIED_OPTIONS.clear()
