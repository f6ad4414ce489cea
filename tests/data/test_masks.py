import numpy as np
import pytest

from lenet_jax.data.files.entries import Entry
from lenet_jax.data.readers.pictures.masks import find_masks
from tests.data.samples import UNSPLIT, encoded, load, noise, write

PHOTOS = noise(8, (32, 32, 3))


def mask(index, white=255, side=32):
    pixels = np.zeros((side, side), np.uint8)
    pixels[8:24, 8 : 8 + 2 * index] = white  # The first is empty.
    return pixels


def photos(name="{}/{}.jpg"):
    return {name.format("ab"[index % 2], index): encoded(photo, "JPEG") for index, photo in enumerate(PHOTOS)}


@pytest.mark.parametrize(
    ("photo", "name", "white", "kind"),
    [
        ("{}/{}.jpg", "{}/{}.png", 255, "PNG"),
        ("{}/{}.jpg", "{}/{}.png", 1, "PNG"),
        ("{}/{}.jpg", "{}/{}_mask.jpg", 255, "JPEG"),
        ("{}/images/{}.jpg", "{}/masks/{}.png", 255, "PNG"),
    ],
)
def test_masks_beside_photos_are_left_out_with_a_note(tmp_path, photo, name, white, kind):
    masks = {name.format("ab"[index % 2], index): encoded(mask(index, white), kind) for index in range(7)}

    dataset = load(write(tmp_path, photos(photo) | masks), **UNSPLIT)

    assert sorted(dataset.train.names) == sorted(photos(photo))
    assert any("Ignored 7 masks beside the photos" in line for line in dataset.findings)


@pytest.mark.parametrize(
    "others",
    [noise(8, (32, 32), seed=1), [mask(index, side=40) for index in range(8)], [mask(3)]],
    ids=["photos", "of another size", "too few"],
)
def test_unrelated_files_of_one_stem_all_stay(tmp_path, others):
    files = photos() | {f"{'ab'[index % 2]}/{index}.png": encoded(other) for index, other in enumerate(others)}

    assert sorted(load(write(tmp_path, files), **UNSPLIT).train.names) == sorted(files)


def test_no_file_is_opened_where_no_stem_repeats():
    opened = []

    assert find_masks([Entry(name, 1, lambda: opened.append(1)) for name in photos()]) == set()
    assert not opened
