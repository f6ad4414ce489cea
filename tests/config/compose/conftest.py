from pathlib import Path

import pytest

from lenet_jax.config.compose.request import compose


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def one():
    """The one config that some arguments give."""

    def config(*arguments):
        (job,) = compose(arguments).jobs
        return job

    return config


@pytest.fixture
def files():
    """Write files, given by their paths."""

    def write(texts):
        for name, text in texts.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text, encoding="utf-8")

    return write


@pytest.fixture
def experiment():
    """Write an experiment's file, and give the argument that runs it."""

    def write(text, name="mine.yaml"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return f"experiment={name}"

    return write
