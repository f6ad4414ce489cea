"""The manual's own model and layer, through training, prediction and export."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import lenet_jax
from lenet_jax.config import registry
from lenet_jax.inference.classifier import softmax
from lenet_jax.inference.export import onnx_runner
from lenet_jax.results.folder import RunFolder, find_runs
from tests.training import tiny

BLOCKS = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/models.md").read_text(), re.DOTALL)
SOURCE = "\n".join(block for block in BLOCKS if "@lenet_jax" in block)


@pytest.fixture(scope="module")
def defined(tmp_path_factory):
    (file := tmp_path_factory.mktemp("script") / "mine.py").write_text(SOURCE)
    with pytest.MonkeyPatch.context() as patch:
        for kind in (registry.model, registry.layer):
            patch.setattr(kind, "_entries", dict(kind.entries))
        runpy.run_path(str(file))
        yield file


@pytest.fixture(scope="module")
def words(data):
    experiment = tiny.write_experiment(data.with_name("own.yaml"), {"optim": {"lr": 0.02}}, data)
    return experiment, "model=mine", "model.width=2"


@pytest.fixture(scope="module")
def alone(defined, words, tmp_path_factory):
    return tiny.train(tmp_path_factory.mktemp("own"), *words, "--multirun", "seed=0,1")


def test_a_users_model_learns_predicts_and_exports(alone, data, tmp_path):
    run, images = lenet_jax.load(alone[0].path), np.load(data)["x_test"][..., None]

    probabilities = run.probabilities(images)

    assert run.history[-1]["train_loss"] < 0.8 * run.history[0]["train_loss"]
    assert not np.allclose(*(tiny.weights(each)["Conv_0.kernel"] for each in alone), atol=0.05)
    np.testing.assert_allclose(onnx_runner(run.export(tmp_path / "out").read_bytes())(images), probabilities, atol=1e-5)
    logits = np.asarray(run.module.apply(run.variables, run.normalize(images), train=False))
    np.testing.assert_array_equal(softmax(logits).argmax(1), probabilities.argmax(1))


@pytest.mark.parametrize("seeds", ["0", "0,1,2"], ids=["sharing a batch", "as a population"])
def test_a_users_model_on_two_devices_matches_one(process, defined, words, alone, tmp_path, seeds):
    sweep = "--multirun", f"seed={seeds}", "hydra.sweep.dir=sweep"

    result = process("--plugin", defined, *words, "devices=2", *sweep, JAX_NUM_CPU_DEVICES="2")

    assert result.code == 0, result.err
    for found, expected in zip(find_runs(tmp_path / "sweep"), alone, strict=False):
        tiny.assert_close_run(found, expected)


def test_a_users_layer_trains_and_its_model_names_it_once_it_is_gone(defined, plain, tmp_path, monkeypatch):
    layers = "model.layers=[{type:gain,start:0.5},{type:dense,features:classes}]"
    run: RunFolder = tiny.train(tmp_path, plain, layers)

    assert 0 < abs(tiny.weights(run)["0.gain"].item() - 0.5) < 0.5
    monkeypatch.delitem(registry.layer.entries, "gain")
    with pytest.raises(lenet_jax.UserError, match=r"`gain`.*--plugin"):
        lenet_jax.load(run.path)
