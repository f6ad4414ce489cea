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
from tests.data.samples import write
from tests.results.version1_data import FILES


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


@pytest.fixture
def older(tmp_path):
    """Makes a run on a folder of pictures, which are now at `pictures`, and gives it with its model."""

    def make(name, finished):
        run = RunFolder(shutil.copytree(Path(__file__).with_name("version1_folders") / name, tmp_path / "run"))
        write(tmp_path / "pictures", FILES[name]())
        model = read_model(run.path)
        if not finished:
            (run.path / "model.safetensors").unlink()
            metrics = run.path / "metrics.json"
            metrics.write_text(metrics.read_text().replace("finished", "interrupted"))
        return run, model

    return make


@pytest.mark.parametrize("name", ["wide", "faint"])
def test_a_run_on_a_folder_resumes_on_its_own_split_and_pixels(older, cli, name):
    run, model = older(name, finished=False)
    before = run.read_predictions(2)["test"]

    assert cli("resume", "run", "data.path=pictures").code == 0
    assert read_model(run.path).preprocessing == model.preprocessing
    assert run.read_predictions(2)["test"].names.tolist() == before.names.tolist()
    assert run.read_predictions(2)["test"].loss == pytest.approx(before.loss, abs=1e-5)


@pytest.mark.parametrize("name", ["wide", "faint"])
def test_its_config_repeats_it_as_an_experiment(older, cli, tmp_path, name):
    run, model = older(name, finished=True)

    assert cli("experiment=run/config.yaml", "data.path=pictures", "hydra.run.dir=again").code == 0
    assert RunFolder(tmp_path / "again").read_environment()["data"] == run.read_environment()["data"]
    assert read_model("again").preprocessing == model.preprocessing


@pytest.mark.filterwarnings("ignore:.* had ")
@pytest.mark.parametrize("name", list(FILES))
def test_it_predicts_as_it_did_and_has_no_record(older, tmp_path, name):
    run, _ = older(name, finished=True)
    before, loaded = run.read_predictions(2)["test"], lenet_jax.load(run.path)

    found = loaded.probabilities([tmp_path / "pictures" / path.decode() for path in before.names])

    assert found.max(axis=1) == pytest.approx(before.confidence, abs=1e-5)
    assert loaded.evaluate(tmp_path / "pictures").seen is None


def test_a_run_on_misread_pixels_is_told_why_it_must_start_anew(older, cli):
    older("paged", finished=False)

    result = cli("resume", "run", "data.path=pictures")

    assert result.code == 2
    assert "one page of a TIFF" in result.err
    assert "start anew" in result.err


def test_resume_notices_that_its_epochs_were_lowered(older, cli):
    run, _ = older("wide", finished=False)
    config = run.path / "config.yaml"
    config.write_text(config.read_text().replace("epochs: 4", "epochs: 2"))

    assert "`train.epochs` is 2" in cli("resume", "run", "data.path=pictures").err


@pytest.mark.parametrize("command", ["compare", "runs"])
def test_listing_and_comparing_it_import_no_jax(run, process, command):
    result = process(command, "run", PYTHONPROFILEIMPORTTIME="1")

    assert (result.code, " jax\n" in result.err, " numpy\n" in result.err) == (0, False, True)
