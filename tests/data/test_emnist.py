import numpy as np
import pytest

from lenet_jax.inference.evaluation import evaluate
from lenet_jax.inference.inputs import read_paths
from tests.data.samples import classifier, contents, load, noise, pairs

IMAGES = noise(4, (28, 28))


@pytest.fixture
def folder(tmp_path):
    rows = np.c_[[1, 26, 1, 26], IMAGES.swapaxes(1, 2).reshape(4, -1)]
    for split in ("train", "test"):
        np.savetxt(tmp_path / f"emnist-letters-{split}.csv", rows, "%d", ",")
    return tmp_path


def test_emnist_as_csv_is_upright_and_named_for_training(folder):
    assert contents(load(folder, "csv", validation=0), "test") == pairs(IMAGES, "AZAZ")


def test_one_of_several_sets_in_a_folder_is_chosen_by_its_name(folder):
    (folder / "emnist-digits-train.csv").write_text("1,2,3,4,5\n")

    assert contents(load(folder, "emnist", split="letters", validation=0)) == pairs(IMAGES, "AZAZ")


def test_emnist_as_csv_is_upright_for_a_trained_model(folder):
    model = classifier(28, classes=("A", "Z"))

    assert evaluate(model, folder).accuracy == 0.5
    assert np.array_equal(np.stack(model.seen)[..., 0], IMAGES)
    (batch,) = read_paths([folder / "emnist-letters-test.csv"], model.fitter)
    assert np.array_equal(batch.fitted.pixels[..., 0], IMAGES)
