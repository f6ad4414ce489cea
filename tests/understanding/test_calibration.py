import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import softmax
from sklearn.metrics import log_loss

import lenet_jax
from lenet_jax.inference.export import onnx_runner
from lenet_jax.results import predictions
from lenet_jax.results.calibration import fit_temperature
from lenet_jax.results.tensors import read_tensors, write_tensors
from tests.data.samples import write
from tests.results.runs import make_split
from tests.results.version1_data import FILES


def drawn(count, temperature, seed=0):
    """Logits, and labels that follow them at this temperature."""
    random = np.random.default_rng(seed)
    logits = random.normal(0, 2, (count, 5))
    return logits * temperature, (logits + random.gumbel(size=logits.shape)).argmax(1)


@pytest.mark.parametrize("truth", [0.4, 3, 20])
def test_many_images_give_the_temperature_of_the_lowest_loss(truth):
    logits, labels = drawn(10_000, truth)
    best = minimize_scalar(lambda t: log_loss(labels, softmax(logits / t, 1)), bounds=(truth / 2, truth * 2)).x

    assert fit_temperature(logits, labels) == pytest.approx(best, rel=0.02)


def test_few_images_only_soften():
    assert fit_temperature(*drawn(499, 0.4)) == 1
    assert fit_temperature(*drawn(500, 0.4)) < 0.5
    assert fit_temperature(*drawn(40, 5)) > 3


@pytest.mark.parametrize("seed", range(20))
def test_the_loss_of_the_fitted_images_never_rises(seed):
    random = np.random.default_rng(seed)
    logits, labels = drawn(random.integers(1, 900), 10 ** random.uniform(-2, 3), seed)
    labels = logits.argmax(1) if seed % 4 == 0 else labels

    def loss(temperature):
        return -predictions.log_softmax(logits / temperature)[np.arange(len(labels)), labels].mean()

    assert loss(fit_temperature(logits, labels)) <= loss(1)


def test_calibration_changes_probabilities_everywhere_and_no_label(overfitted, noisy, tmp_path):
    run, images = overfitted, noisy.arrays["x_test"]
    raw = lenet_jax.train(*noisy.words, "train.calibrate=false", f"hydra.run.dir={tmp_path / 'raw'}", progress=False)
    expected = softmax(raw.logits(images) / run.temperature, 1)

    assert raw.temperature == 1 < run.temperature == run.metrics.temperature
    assert run.metrics.test.loss < 0.8 * raw.metrics.test.loss
    assert run.metrics.test.loss == pytest.approx(log_loss(noisy.arrays["y_test"], expected), abs=1e-4)
    assert run.evaluate(images, noisy.arrays["y_test"]).loss == pytest.approx(run.metrics.test.loss, abs=1e-4)
    np.testing.assert_array_equal(run.predict(images), raw.predict(images))
    graph = onnx_runner(run.export(tmp_path / "exported").read_bytes())
    stored = np.load(run.folder / "predictions.npz")["test_probabilities"]
    for found in run.probabilities(images), softmax(run.logits(images), 1), graph(images[..., None]), stored:
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_probabilities_past_the_limit_are_left_out(monkeypatch):
    monkeypatch.setattr(predictions, "MAX_PROBABILITIES", 20)

    def kept(count):
        return predictions.Predictions.from_logits(make_split([0] * count), np.zeros((count, 2))).probabilities.shape

    assert [kept(10), kept(11)] == [(10, 2), (0, 2)]


@pytest.mark.parametrize("temperature", [0, -1, "hot", None])
def test_a_damaged_temperature_is_refused(overfitted, tmp_path, temperature):
    arrays, description = read_tensors(overfitted.folder / "model.safetensors")
    write_tensors(tmp_path / "model.safetensors", arrays, description | {"temperature": temperature})

    with pytest.raises(lenet_jax.UserError, match="damaged"):
        lenet_jax.load(tmp_path)


def test_a_run_of_format_1_is_grouped_with_a_calibrated_replicate(cli, tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "results/version1_folders/wide", tmp_path / "old")
    write(tmp_path / "pictures", FILES["wide"]())
    assert cli("experiment=old/config.yaml", "data.path=pictures", "seed=9", "hydra.run.dir=new").code == 0

    (table,) = json.loads(cli("compare", "old", "new", "--json").out)

    assert [lenet_jax.load(name).config.train.calibrate for name in ("old", "new")] == [False, True]
    assert len(table["groups"]) == 1
