"""Proportions, deep samples, pages and bands: what the network receives."""

import io

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from lenet_jax.config.shapes import Shape
from lenet_jax.data.pixels.fitting import Fitter
from lenet_jax.data.pixels.ranges import Scale
from lenet_jax.errors import UserError
from tests.data.samples import UNSPLIT, contents, encoded, load, load_arrays, noise, pairs, write
from tests.data.scenes import digits

X, Y = digits(60, below=2)


def tiff(values, **options):
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, values, **options)
    return buffer.getvalue()


def loaded(folder, files, **keys):
    """The data set of these files, and its images in their order."""
    names = [f"{number % 2}/{number}.tif" for number in range(len(files))]
    dataset = load(write(folder, dict(zip(names, files, strict=True))), **UNSPLIT, **keys)
    return dataset, dataset.train.images([dataset.train.names.index(name) for name in names]).astype(int)


def of_sizes(sizes):
    return [encoded(noise(1, size, seed)[0]) for seed, size in enumerate(sizes)]


@pytest.mark.parametrize(
    ("sizes", "keys", "expected"),
    [
        ([(28, 136 + n) for n in range(9)], {}, (28, 140, "crop")),
        ([(136 + n, 28) for n in range(9)], {}, (140, 28, "crop")),
        ([(90 * n, 120 * n) for n in range(1, 5)], {}, (55, 74, "crop")),
        ([(90, 120), (120, 90)] * 4, {}, (64, 64, "pad")),
        ([(30, 30)] * 7 + [(30, 90)], {}, (30, 30, "pad")),
        ([(40, 1000)] * 4, {}, (28, 700, "crop")),
        ([(30, 60)] * 4, {"size": 16}, (16, 16, "pad")),
        ([(28, 136 + n) for n in range(9)], {"fit": "crop"}, (63, 63, "crop")),
    ],
)
def test_the_usual_proportions_are_kept_and_no_picture_loses_much(tmp_path, sizes, keys, expected):
    by = loaded(tmp_path, of_sizes(sizes), **keys)[0].preprocessing

    assert (by.height, by.width, by.fit) == expected


@pytest.mark.parametrize(
    ("dtype", "black", "white"),
    [("u2", 130, 385), ("u2", 0, 4095), ("i2", -1000, 3000), ("f4", -2.5, 7), ("i4", 9, 10**6)],
)
def test_deep_files_get_one_range_that_ignores_hot_pixels(tmp_path, dtype, black, white):
    values = black + X / 255 * (white - black)
    values[::2, 0, 3] = black + 4 * (white - black)
    files = [tiff((each if dtype == "f4" else each.round()).astype(dtype), compression="lzw") for each in values]

    dataset, images = loaded(tmp_path, files)

    assert dataset.preprocessing.range == dataset.spec.range == (black, white)
    assert np.array_equal(images[:, 1:, :, 0], X[:, 1:])


def test_a_small_bright_feature_keeps_its_shades(tmp_path):
    values = noise(20, (100, 100)).astype(np.uint16) // 8 + 100
    values[::4, 50:52, 50:52] = np.array([1000, 1500, 2000, 2500, 3000])[:, None, None]

    spots = loaded(tmp_path, list(map(tiff, values)), size=100)[1][::4, 50, 50, 0]

    assert spots.tolist() == pytest.approx([79, 123, 167, 211, 255], abs=1)


def test_float_files_share_their_white(tmp_path):
    files = [tiff((image / image.max() * (0.95, 1.05)[n % 2]).astype("f4")) for n, image in enumerate(X)]

    assert loaded(tmp_path, files)[1].max(axis=(1, 2, 3)).tolist() == [231, 255] * 30


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_white_is_zero_is_turned_round(tmp_path, dtype):
    files = [tiff(~(image.astype(dtype) * (1 if dtype == "u1" else 257)), photometric="miniswhite") for image in X]

    assert np.array_equal(loaded(tmp_path, files)[1][..., 0], X)


@pytest.mark.parametrize("save", [imagecodecs.png_encode, lambda values: tiff(values, photometric="rgb")])
def test_faint_16_bit_colour_keeps_its_levels(tmp_path, save):
    colour = noise(12, (8, 8, 3))

    assert np.array_equal(loaded(tmp_path, [bytes(save(image + np.uint16(300))) for image in colour])[1], colour)


def test_the_range_comes_from_the_training_images_and_does_not_move_the_split():
    deep = X.astype(np.int16) * 4 - 100

    assert load_arrays(((deep, Y), (deep * 9, Y)), validation=0).preprocessing.range == (-100, 920)
    assert load_arrays((deep, Y), range=(0, 500)).fingerprints == load_arrays((deep, Y)).fingerprints


def test_bytes_are_never_stretched_unless_a_range_is_given(tmp_path):
    files = [encoded(image // 5) for image in X]

    assert np.array_equal(loaded(tmp_path, files)[1][..., 0], X // 5)
    assert np.array_equal(loaded(tmp_path, files, range=(0, 51))[1][..., 0], X // 5 * 5)
    assert load_arrays((X // 5 * 1.0, Y)).preprocessing.range == (0, 255)


def test_a_deep_file_among_bytes_is_read_by_its_own_depth_with_a_note(tmp_path):
    dataset, images = loaded(tmp_path, [*map(encoded, X[:-1]), encoded(X[-1] * np.uint16(257))])

    assert np.array_equal(images[..., 0], X)
    assert "1 image had 16-bit samples" in dataset.findings[0]


@pytest.mark.parametrize(
    "layout",
    [
        lambda bands: tiff(np.moveaxis(bands, 2, 0), photometric="minisblack"),
        lambda bands: tiff(np.moveaxis(bands, 2, 0), photometric="minisblack", planarconfig="separate"),
        lambda bands: tiff(bands, photometric="minisblack", planarconfig="contig"),
    ],
)
@pytest.mark.parametrize("count", [2, 3, 4, 13])
def test_pages_and_bands_are_channels(tmp_path, layout, count):
    bands = noise(6, (8, 9, count))

    assert np.array_equal(loaded(tmp_path, list(map(layout, bands)))[1], bands)


def test_a_fourth_sample_is_transparency_only_if_the_file_says_so(tmp_path):
    bands = noise(6, (8, 8, 4))
    extra, alpha = ([tiff(each, photometric="rgb", extrasamples=[kind]) for each in bands] for kind in (0, 2))

    assert np.array_equal(loaded(tmp_path / "extra", extra)[1], bands)
    assert loaded(tmp_path / "alpha", alpha)[0].preprocessing.channels == 3


def test_a_preview_is_no_page_and_a_deep_stack_is_refused():
    first, preview = (Image.fromarray(noise(1, (side, side))[0]) for side in (8, 4))
    files = encoded(first, "TIFF", save_all=True, append_images=[preview]), tiff(noise(17), photometric="minisblack")

    fitted = Fitter(Shape(8, 8, 1), "crop").files(files)

    assert (np.array_equal(fitted.pixels[0, ..., 0], first), fitted.conversions) == (True, {})
    assert "17 pages or bands are past the limit of 16" in str(fitted.errors[1])


def test_a_file_with_other_bands_than_the_rest_is_named(tmp_path):
    files = [tiff(each, photometric="minisblack") for each in noise(6, (2, 8, 8))]

    with pytest.raises(UserError, match=r"6\.tif: it has 1 channel, but the training images have 2"):
        loaded(tmp_path, [*files, tiff(noise(1)[0])])


def test_a_deep_page_is_turned_upright():
    upright = noise(1, (6, 9))[0]
    content = tiff(np.rot90(upright * np.uint16(257)), extratags=[(274, "H", 1, 6, True)])

    assert np.array_equal(Fitter(Shape(6, 9, 1), "crop").files([content]).pixels[0, ..., 0], upright)


@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (0, 3, 1, 2)])
@pytest.mark.parametrize("count", [2, 4, 7])
def test_an_arrays_bands_are_unchanged(axes, count):
    bands = np.stack(
        [np.maximum(np.roll(X, band, axis=0), noise(60, (28, 28), band) // 9) for band in range(count)], -1
    )

    assert contents(load_arrays((bands.transpose(axes), Y), **UNSPLIT)) == pairs(bands, Y)


def test_a_drawing_in_an_arrays_alpha_channel_is_put_on_paper():
    drawings = np.stack([0 * X, 0 * X, 0 * X, X], -1)

    assert contents(load_arrays((drawings, Y), channels=1, **UNSPLIT)) == pairs(255 - X, Y)
    assert load_arrays((drawings, Y)).preprocessing.channels == 3


def test_a_measured_range_is_never_applied_to_another_depth():
    fitter = Fitter(Shape(28, 28, 1), "crop", Scale((130, 385), "integer"))

    fitted = fitter.files([encoded(X[0] + np.uint16(130)), encoded(X[0]), tiff((X[0] / 255).astype("f4"))])

    assert np.array_equal(fitted.pixels[0, ..., 0], X[0])
    assert ["8-bit" in str(fitted.errors[1]), "floating-point" in str(fitted.errors[2])] == [True, True]


@pytest.mark.parametrize(
    "scale", [Scale(), Scale((0, 1), "float"), Scale((0, 65535), "integer"), Scale((0, 255), "float")]
)
@pytest.mark.parametrize("form", [X, X / 255, X * 1.0, X.astype(int), X * np.uint16(257)])
def test_a_full_range_takes_arrays_in_any_full_range(scale, form):
    if scale.range[1] == 65535 and form.dtype != np.uint8 and 1 < form.max() < 256:
        form = form * 257  # To this model, small whole numbers are dark.
    (fitted,) = Fitter(Shape(28, 28, 1), "crop", scale).arrays(form[..., None])

    assert np.array_equal(fitted.pixels[..., 0], X)


@pytest.mark.parametrize(("dtype", "filler"), [("i2", -32768), ("f4", -9999), ("f4", -3.4e38)])
def test_a_border_that_marks_no_data_does_not_stretch_the_range(tmp_path, dtype, filler):
    values = X.astype(dtype) - 100
    values[:, :3] = values[:6] = filler

    dataset, images = loaded(tmp_path, list(map(tiff, values)))

    assert dataset.preprocessing.range == (-100, 155)
    assert np.array_equal(images[6:, 3:, :, 0], X[6:, 3:])
    assert not images[:, :3].any()


def test_a_faint_deep_file_among_bytes_is_refused_by_name(tmp_path):
    files = [*map(encoded, X[:-1]), encoded(X[-1] * np.uint16(16))]

    with pytest.raises(UserError, match=r"`1/59.tif` have 16.*data.range=full"):
        loaded(tmp_path, files)
    assert loaded(tmp_path, files, range="full")[1][-1].max() == 16
