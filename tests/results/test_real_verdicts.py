"""Verdicts on runs that were really trained, whose seeds move many images at once."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from benchmarks.verdicts import false_alarms, read_pool

SHORT = ("model=mlp100", "data.size=14", "data.limit_train=300", "data.limit_test=10", "data.validation=2000")


def test_short_runs_of_equal_settings_are_rarely_worse_and_an_untrained_one_is(cli, tmp_path):
    assert cli("-m", *SHORT, "train.epochs=1", "seed=range(24)", "hydra.sweep.dir=pool").code == 0
    assert cli(*SHORT, "train.epochs=1", "optim.lr=1e-6", "hydra.run.dir=untrained").code == 0
    pool = read_pool(tmp_path / "pool")

    for shape in [(1, 1), (1,) * 8, (1, 2, 3, 4, 5)]:
        assert false_alarms(pool, shape, tables=200) <= 0.05
    (table,) = json.loads(cli("compare", "pool/0", "untrained", "--json").out)
    assert [row["verdict"] for row in table["groups"]] == ["best", "worse"]


def test_runs_before_and_after_deleting_files_are_ranked_on_the_images_that_they_share(cli, tmp_path):
    random = np.random.default_rng(0)
    for number in range(240):
        (folder := tmp_path / "photos" / str(number % 2)).mkdir(parents=True, exist_ok=True)
        pixels = random.integers(0, 230, (8, 8), np.uint8) + np.uint8(12 * (number % 2))
        Image.fromarray(pixels).save(folder / f"{number}.png")
    words = ("data=folder", "data.path=photos", "model=mlp100", "train.epochs=3")
    assert cli(*words, "hydra.run.dir=runs/before").code == 0
    held_out = {
        **right_by_name(tmp_path / "runs/before", "validation"),
        **right_by_name(tmp_path / "runs/before", "test"),
    }
    for path in [path for path in sorted(tmp_path.glob("photos/0/*")) if path.name not in held_out][:20]:
        path.unlink()
    assert cli(*words, "hydra.run.dir=runs/after").code == 0

    (table,) = json.loads(cli("compare", "runs", "--json").out)

    right = {name: right_by_name(tmp_path / "runs" / name, "validation") for name in ("before", "after")}
    shared = right["before"].keys() & right["after"].keys()
    assert 0 < len(shared) < len(right["before"])
    assert [row["verdict"] for row in table["groups"]] == ["best", "tied"]
    assert {Path(row["folders"][0]).name: row["validation"]["mean"] for row in table["groups"]} == pytest.approx(
        {name: np.mean([images[image] for image in shared]) for name, images in right.items()}
    )
    assert any(f"ranked on the {len(shared)} that they share" in note["text"] for note in table["notes"])
    assert {Path(name).name for name in table["pair"]["validation"]["fixed"]} == {
        image for image in shared if right["before"][image] and not right["after"][image]
    }


def right_by_name(run, split):
    with np.load(run / "predictions.npz") as arrays:
        right = arrays[f"{split}_labels"] == arrays[f"{split}_predicted"]
        return {Path(name.decode()).name: each for name, each in zip(arrays[f"{split}_names"], right, strict=True)}
