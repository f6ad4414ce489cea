"""Each operation's draws are read back from its output, and scipy or NumPy must then give the same picture."""

import jax
import numpy as np
import pytest
from scipy import ndimage, stats

from lenet_jax.config.augment import AugmentSpec
from lenet_jax.config.compose.request import compose
from lenet_jax.training.augment import augmented, mixed, preview

COUNT, HEIGHT, WIDTH, SLOPE = 300, 13, 17, 12
CENTRE = np.array([HEIGHT // 2, WIDTH // 2])
TEXTURE = np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH))
# Red and green tell which row and column each pixel came from.
PICTURE = np.stack([*np.indices((HEIGHT, WIDTH)) * SLOPE, TEXTURE], 2).astype(np.uint8)
PICTURES = np.tile(PICTURE, (COUNT, 1, 1, 1))


def changed(*operations, pictures=PICTURES):
    spec, keys = AugmentSpec(name="test", operations=list(operations)), np.arange(COUNT, dtype=np.uint32)
    return np.asarray(jax.jit(augmented, static_argnums=0)(spec.operations, pictures, keys))


def matrices(images):
    """For each image, how the source's (row, column) changes with the output's, at the centre."""
    row, column = CENTRE
    sources = images[..., :2] / SLOPE
    return np.stack([sources[:, row + 1, column], sources[:, row, column + 1]], 2) - sources[:, row, column, :, None]


def assert_affine(images, wanted):
    for image, matrix in zip(images[:20], np.moveaxis(np.array(wanted), 2, 0), strict=False):
        oracle = ndimage.affine_transform(TEXTURE / 1, matrix, CENTRE - matrix @ CENTRE, order=1, mode="nearest")
        np.testing.assert_allclose(image[..., 2], oracle, atol=0.1)


def assert_spans(values, low, high):
    np.testing.assert_allclose(np.quantile(values, [0, 0.5, 1]), [low, (low + high) / 2, high], atol=(high - low) / 12)
    assert low - 1e-3 <= values.min() < values.max() <= high + 1e-3


def test_shift_moves_by_whole_pixels_and_repeats_the_edge():
    images = changed({"type": "shift", "pixels": 2})

    moves = CENTRE - images[:, *CENTRE, :2] / SLOPE
    assert {tuple(move) for move in moves} == {(y, x) for y in range(-2, 3) for x in range(-2, 3)}
    np.testing.assert_array_equal(
        images, [ndimage.shift(PICTURE, (*move, 0), order=0, mode="nearest") for move in moves]
    )


@pytest.mark.parametrize(("axis", "number"), [("horizontal", 1), ("vertical", 0)])
def test_flip_mirrors_its_share_of_the_images(axis, number):
    images = changed({"type": "flip", "axis": axis, "probability": 0.25})

    mirrored, same = ((images == picture).all((1, 2, 3)) for picture in (np.flip(PICTURE, number), PICTURE))
    assert (mirrored | same).all()
    assert mirrored.mean() == pytest.approx(0.25, abs=0.07)


def test_rotate_turns_about_the_centre():
    images = changed({"type": "rotate", "degrees": 40})

    angle = np.arcsin(matrices(images)[:, 1, 0])
    assert_spans(np.degrees(angle), -40, 40)
    assert_affine(images, [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def test_zoom_scales_and_squeezes():
    images = changed({"type": "zoom", "amount": 0.3, "squeeze": 0.1})

    down, across = np.diagonal(matrices(images), 0, 1, 2).T
    assert_spans((down * across) ** -0.5, 0.7, 1.3)
    assert_spans((down / across) ** 0.5, 0.9, 1.1)
    assert_affine(images, [[down, 0 * down], [0 * down, across]])


def test_shear_slants_sideways_and_treats_grey_like_colour():
    shear = {"type": "shear", "degrees": 30}
    images = changed(shear)

    slant = matrices(images)[:, 1, 0]
    assert_spans(np.degrees(np.arctan(slant)), -30, 30)
    assert_affine(images, [[1 + 0 * slant, 0 * slant], [slant, 1 + 0 * slant]])
    np.testing.assert_allclose(changed(shear, pictures=PICTURES[..., 2:]), images[..., 2:], atol=0.01)


def test_elastic_bends_smoothly_and_within_its_reach():
    images = changed({"type": "elastic", "pixels": 1.5, "grid": 3})

    sources = np.moveaxis(images[..., :2] / SLOPE, 3, 1)
    moves = sources - np.indices((HEIGHT, WIDTH))
    assert_spans(moves[:, :, *CENTRE], -1.5, 1.5)
    assert abs(moves).max() < 1.51
    assert 0.3 < abs(np.diff(moves[:, :, 2:-2], axis=2)).max() < 0.8
    oracle = [ndimage.map_coordinates(TEXTURE / 1, source, order=1, mode="nearest") for source in sources]
    np.testing.assert_allclose(images[..., 2], oracle, atol=0.1)


def test_cutout_paints_one_grey_square_anywhere():
    images = changed({"type": "cutout", "size": 4 / HEIGHT})

    grey = (images == 127.5).all(3)
    np.testing.assert_array_equal(images[~grey], PICTURES[~grey])
    heights, widths = grey.any(2).sum(1), grey.any(1).sum(1)
    np.testing.assert_array_equal(grey.sum((1, 2)), heights * widths)
    assert set(heights) == set(widths) == {2, 3, 4}  # The border may cut it.
    assert grey.any(0).all()


@pytest.mark.parametrize(("name", "pivot"), [("brightness", 0), ("contrast", PICTURE.mean())])
def test_tone_scales_about_its_pivot_and_stays_in_range(name, pivot):
    images = changed({"type": name, "amount": 0.4})

    factors = (images[:, 0, 12, 1] - pivot) / (12 * SLOPE - pivot)
    assert_spans(factors, 0.6, 1.4)
    oracle = np.clip(pivot + (PICTURE - pivot) * factors[:, None, None, None], 0, 255)
    np.testing.assert_allclose(images, oracle, atol=0.01)


@pytest.mark.parametrize(("name", "flips"), [("digits", False), ("photos", True)])
def test_digits_never_flips_and_photos_does(name, flips):
    (config,) = compose([f"augment={name}"]).jobs

    found = matrices(preview(config.augment, PICTURES, seed=0))

    assert (found[:, 0, 0] > 0).all()
    assert (found[:, 1, 1] < 0).any() == flips


def mixed_with_black(count=2000, **operation):
    operations = AugmentSpec(name="test", operations=[operation]).operations
    white, keys = np.ones((count, HEIGHT, WIDTH, 1), np.float32), np.arange(count, dtype=np.uint32)
    images, kept = map(np.asarray, jax.jit(mixed, static_argnums=0)(operations, white, 0 * white, keys))
    np.testing.assert_allclose(images.mean((1, 2, 3)), kept, atol=1e-5)  # The labels mix as the pixels do.
    return images[..., 0], kept


@pytest.mark.parametrize("alpha", [0.2, 1.0, 8.0])
def test_mixup_blends_by_a_share_from_the_beta_distribution(alpha):
    images, kept = mixed_with_black(type="mixup", alpha=alpha)

    assert (np.ptp(images, (1, 2)) == 0).all()
    assert stats.kstest(kept, stats.beta(alpha, alpha).cdf).statistic < 0.04


def test_cutmix_pastes_one_box_into_its_share_of_the_images():
    images, kept = mixed_with_black(type="cutmix", probability=0.5)

    pasted = images == 0
    assert (pasted | (images == 1)).all()
    np.testing.assert_array_equal(pasted.sum((1, 2)), pasted.any(2).sum(1) * pasted.any(1).sum(1))
    assert (kept < 1).mean() == pytest.approx(0.5, abs=0.04)
    # A box of the side s about a uniform centre keeps s - s^2 / 4 of each side inside, and s^2 is uniform.
    assert (1 - kept).mean() == pytest.approx(0.5 * (1 / 2 - 1 / 5 + 1 / 48), abs=0.015)
