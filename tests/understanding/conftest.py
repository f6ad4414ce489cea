from types import SimpleNamespace

import numpy as np
import pytest

import lenet_jax


@pytest.fixture(scope="session")
def noisy(tmp_path_factory):
    """8x8 noise with a faint bar, whose place is the class: easier to learn by heart than to understand."""
    random, arrays, path = np.random.default_rng(0), {}, tmp_path_factory.mktemp("noisy") / "data.npz"
    for split, count in {"train": 90, "val": 120, "test": 120}.items():
        labels = np.arange(count) % 3
        bar = np.arange(8)[:, None] // 2 == labels[:, None, None]
        arrays[f"x_{split}"] = (random.integers(0, 200, (count, 8, 8)) + 22 * bar).astype(np.uint8)
        arrays[f"y_{split}"] = labels
    np.savez(path, **arrays)
    words = "data=npz", f"data.path={path}", "model=mlp100", "optim=adam", "optim.lr=0.02", "train.epochs=30"
    return SimpleNamespace(arrays=arrays, words=words)


@pytest.fixture(scope="session")
def overfitted(noisy, tmp_path_factory):
    return lenet_jax.train(*noisy.words, f"hydra.run.dir={tmp_path_factory.mktemp('run')}", progress=False)
