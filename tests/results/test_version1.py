"""`version1/` is a real run, on MNIST shrunk to 8x8. Every later release must open it, so never write it anew."""

import gzip
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import lenet_jax
from lenet_jax.results.folder import RunFolder
from lenet_jax.results.model_file import read_model
from lenet_jax.results.pages.run import write_report


@pytest.fixture
def run(tmp_path):
    return RunFolder(shutil.copytree(Path(__file__).with_name("version1"), tmp_path / "run"))


def test_compare_and_the_report_open_it(run, cli):
    (table,) = json.loads(cli("compare", "run", "--json", "--html", "page.html").out)
    write_report(run)

    assert table["groups"][0]["test"]["mean"] == 0.82
    assert "82.00%" in (run.path / "report.html").read_text(encoding="utf-8")


def test_predict_evaluate_and_export_open_it(run, cli, tmp_path):
    with gzip.open(Path(lenet_jax.__file__).parent / "data/mnist/t10k-images-idx3-ubyte.gz") as file:
        seven = np.frombuffer(file.read(16 + 784)[16:], np.uint8).reshape(28, 28)
    (tmp_path / "digits/7").mkdir(parents=True)
    Image.fromarray(seven).save(tmp_path / "digits/7/first.png")

    assert json.loads(cli("predict", "run", "digits", "--json").out)[0]["label"] == "7"
    assert json.loads(cli("evaluate", "run", "digits", "--json").out)["accuracy"] == 1
    assert cli("export", "run", "--to", "exported").code == 0


def test_resume_finishes_it_from_its_checkpoint(run, cli):
    weights = read_model(run.path).weights
    run.write_metrics(run.read_metrics().model_copy(update={"status": "interrupted"}))
    (run.path / "model.safetensors").unlink()

    assert cli("resume", "run").code == 0
    np.testing.assert_equal(read_model(run.path).weights, weights)
