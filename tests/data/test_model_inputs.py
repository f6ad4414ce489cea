import os

import numpy as np
import pytest
from PIL import ImageOps

from lenet_jax.data import parallel
from lenet_jax.data.load import read_labelled
from lenet_jax.data.unlabelled import fit_arrays, read_unlabelled
from lenet_jax.errors import UserError
from tests.data.samples import encoded, idx_files, load, model_input, noise, pairs, pictures, write

X, Y = noise(12), np.arange(12) % 3


@pytest.mark.parametrize("name", ["png", "png.zip", "idx", "idx/t10k-images-idx3-ubyte", "a.npz", "a.csv"])
def test_labelled_data_is_recognised_and_gives_its_test_split(tmp_path, name):
    pngs = {f"{'train' if i < 9 else 'test'}/{Y[i]}/{i}.png": encoded(X[i]) for i in range(12)}
    write(tmp_path / "png", pngs | {"train/0/unread.png": b""})
    write(tmp_path / "png.zip", pngs)
    write(tmp_path / "idx", idx_files("train", X[:9], Y[:9]) | idx_files("t10k", X[9:], Y[9:]))
    np.savez(tmp_path / "a.npz", x_train=X[:9], y_train=Y[:9], x_test=X[9:], y_test=Y[9:])
    np.savetxt(tmp_path / "a.csv", np.c_[Y[9:], X[9:].reshape(3, 64)], "%d", ",")

    found = read_labelled(tmp_path / name, model_input())

    assert pairs(found.images, [found.classes[label] for label in found.labels]) == pairs(X[9:], Y[9:])
    assert (found.numbered, found.split) == (not name.startswith("png"), None if name == "a.csv" else "test")


def test_training_evaluation_and_prediction_see_the_same_pixels(tmp_path):
    photos = noise(2, (600, 520, 3))
    write(tmp_path, {"a/0.jpg": encoded(photos[0], "JPEG"), "b/0.jpg": encoded(photos[1], "JPEG")})
    dataset = load(tmp_path, validation=0, test=0, fit="pad", size=20)
    (batch,) = read_unlabelled([tmp_path], dataset.preprocessing)

    assert np.array_equal(read_labelled(tmp_path, dataset.preprocessing).images, dataset.train.store)
    assert np.array_equal(batch.images, dataset.train.store)


def test_one_class_is_enough_to_evaluate_on(tmp_path):
    assert read_labelled(write(tmp_path, pictures({"owl": 1})), model_input(4, 3)).images.shape == (1, 4, 4, 3)


def entries(batches):
    return [
        row for batch in batches for row in zip(batch.names, batch.images, batch.errors, batch.remarks, strict=True)
    ]


def test_inputs_come_in_order_with_an_error_in_the_place_of_a_bad_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {"z.png": X[0], "in/2.png": X[1], "in/10.png": X[2]}
    write(tmp_path, {name: encoded(image) for name, image in files.items()} | {"in/3.png": b"", "in/.DS_Store": b""})
    write(tmp_path / "a.zip", {"4.png": encoded(X[3])})
    np.savetxt("rows.csv", X[4:6].reshape(2, 64), "%d", ",")

    found = entries(read_unlabelled(["z.png", "in", "missing.png", "a.zip", "rows.csv"], model_input()))

    names = ["z.png", "in/2.png", "in/3.png", "in/10.png", "missing.png", "a.zip/4.png", "rows.csv:1", "rows.csv:2"]
    assert [name.replace(os.sep, "/") for name, *_ in found] == names
    assert [error[:17] for _, _, error, _ in found if error] == ["the file is empty", "there is no such "]
    assert np.array_equal([image[..., 0] for _, image, error, _ in found if not error], X[:6])


def invert(picture):
    if picture.getextrema() == (0, 0):
        raise UserError("it is blank")
    return ImageOps.invert(picture), (picture.size, os.getpid())


@pytest.mark.parametrize("workers", [False, True])
def test_the_clean_up_gets_the_full_size_picture_and_may_refuse_it(tmp_path, monkeypatch, workers):
    if workers:
        if os.cpu_count() == 1:
            pytest.skip("one core has no workers")
        monkeypatch.setattr(parallel, "_BYTES_PER_WORKER", 1)
    write(tmp_path, {f"{shade}.jpg": encoded(np.full((1100, 1200), shade, np.uint8), "JPEG") for shade in (0, 55)})

    blank, (_, image, _, (size, process)) = entries(read_unlabelled([tmp_path], model_input(), invert))

    assert (blank[2], size, set(image.flat)) == ("it is blank", (1200, 1100), {200})
    assert (process != os.getpid()) == workers


def test_arrays_are_fitted_like_files():
    (batch,) = fit_arrays(X.reshape(12, 64) / 255, model_input(8, 3))

    assert np.array_equal(batch.images, np.stack([X] * 3, axis=-1))
