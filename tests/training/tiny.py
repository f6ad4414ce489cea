"""Data and networks small enough to train in a moment. Tests share them, since each new one is a compilation."""

import json

import numpy as np

from lenet_jax.config.compose.request import compose
from lenet_jax.results.folder import RunFolder
from lenet_jax.results.model_file import read_model
from lenet_jax.runner.launch import launch
from lenet_jax.runner.plan import Planner

# An epoch is 8 steps: seven of 7 images and one of 1. In chunks of 3, a run can stop in the middle of one.
EXAMPLES, BATCH, STEPS, CHUNK = 50, 7, 8, 3

PLAIN = {
    "model": {"layers": [{"type": "dense", "features": 8}, {"type": "dense", "features": "classes"}]},
    "optim": {"clip": None, "lr": 0.01},
}
FULL = {
    "model": {
        "layers": [
            {"type": "conv", "features": 3, "kernel": 1, "bias": False},
            {"type": "batch_norm", "activation": "tanh"},
            {"type": "dropout", "rate": 0.2},
            {"type": "dense", "features": "classes"},
        ]
    },
    "optim": {"clip": None, "lr": 0.02},
    "augment": {"operations": [{"type": "shift", "pixels": 1}]},
    "train": {"average": 0.5},
}


def write_data(path, names=("a", "b", "c"), seed=0):
    """Noisy 6x6 images, in which the class says which two rows are bright."""
    random, arrays = np.random.default_rng(seed), {}
    for split, count in {"train": EXAMPLES, "val": 13, "test": 17}.items():
        labels = np.arange(count) % 5 % len(names)  # Unbalanced.
        bright = np.arange(6)[:, None] // 2 == labels[:, None, None]
        arrays[f"x_{split}"] = (random.integers(0, 150, (count, 6, 6)) + 100 * bright).astype(np.uint8)
        arrays[f"y_{split}"] = labels
    np.savez(path, classes=np.array(names), **arrays)
    return path


def write_experiment(path, settings, data):
    """The argument that runs these settings for three epochs, on the CPU."""
    train = {"epochs": 3, "batch_size": BATCH, "log_every": 5, **settings.get("train", {})}
    common = {"data": {"name": "npz", "path": str(data)}, "device": "cpu"}
    path.write_text(json.dumps({**settings, **common, "train": train}))
    return f"experiment={path}"


def jobs(*arguments):
    return Planner().plan(compose(arguments).jobs)


def train(folder, *arguments, observer=None):
    """The run folder, or those of a sweep."""
    sweep = "--multirun" in arguments
    runs = launch(compose([*arguments, f"hydra.{'sweep' if sweep else 'run'}.dir={folder}"]), observer).runs
    return runs if sweep else runs[0]


def weights(run):
    return read_model(run.path if isinstance(run, RunFolder) else run).weights


def assert_same_run(found, expected):
    assert found.read_metrics().status == "finished"
    for name in ("model.safetensors", "history.csv", "steps.csv", "confusion_matrix.csv"):
        assert (found.path / name).read_bytes() == (expected.path / name).read_bytes(), name


def assert_close_run(found, expected):
    assert found.read_metrics().status == "finished"
    for name, array in weights(expected).items():
        np.testing.assert_allclose(weights(found)[name], array, atol=1e-4, err_msg=name)
    for row, expected_row in zip(found.read_history(), expected.read_history(), strict=True):
        np.testing.assert_allclose(list(row.values()), list(expected_row.values()), atol=1e-4)
