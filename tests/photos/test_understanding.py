import json
from pathlib import Path

import numpy as np

import lenet_jax


def test_a_frozen_run_is_explained_and_reviewed(cli, hub, photos):
    wrong = next((photos.folder / "red").iterdir()).rename(photos.folder / "blue/wrong.png")
    run = lenet_jax.train(*photos.words, "model.size=56", "hydra.run.dir=run", progress=False)
    paths = sorted(photos.folder.glob("*/*.png"))

    found = run.explain(paths[:1], to="explained")
    first = json.loads(cli("review", "run", "--json").out)[0]

    assert [filters.shape[1:] for filters in found.filters.values()] == [(3, 3, 3), (14, 14, 3)]
    assert {title.partition(".")[0] for title in found.images[0].feature_maps} == {"mobilenet_v3", "dinov2_small"}
    assert [Path(other.name).parent.name for other in found.images[0].similar[:2]] == ["blue", "blue"]
    assert (first["input"], first["suggested"]) == (str(wrong), "red")
    # Training saw cached features, and `predict` computes them anew.
    assert np.mean([row["familiar"] for row in json.loads(cli("predict", "run", *paths, "--json").out)]) > 0.85
