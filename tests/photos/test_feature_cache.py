import numpy as np
import pytest

from lenet_jax.data import feature_cache

IMAGES = np.random.default_rng(0).integers(256, size=(12, 4, 4, 3), dtype=np.uint8)


@pytest.fixture
def filled(tmp_path, monkeypatch):
    """Checks the features of some images, and gives those that had to be computed."""
    monkeypatch.setenv("LENET_JAX_CACHE", str(tmp_path / "cache"))

    def fill(rows, description="one", stop_after=None):
        rows, computed = np.array(rows), []

        def compute(positions):
            for row in rows[positions]:
                if len(computed) == stop_after:
                    raise KeyboardInterrupt
                computed.append(row)
                yield IMAGES[row, :1, 0].astype(np.float32)

        features = np.empty((len(rows), 3), np.float32)
        feature_cache.fill(features, feature_cache.image_keys(IMAGES, rows), description, compute)
        np.testing.assert_array_equal(features, IMAGES[rows, 0, 0])
        return computed

    return fill


def test_only_new_images_and_new_settings_are_computed(filled):
    assert filled([0, 1, 2]) == [0, 1, 2]
    assert filled([5, 2, 0, 1]) == [5]
    assert filled([0], "another") == [0]


def test_an_interrupted_pass_keeps_what_it_did(filled):
    with pytest.raises(KeyboardInterrupt):
        filled(range(6), stop_after=4)

    assert filled(range(6)) == [4, 5]


def test_a_damaged_cache_is_made_anew(filled, tmp_path):
    filled([0, 1])
    next(tmp_path.rglob("*.sqlite")).write_bytes(b"damaged" * 999)

    assert [filled([0, 1]), filled([0, 1])] == [[0, 1], []]


def test_a_cache_that_cannot_be_written_costs_only_time(filled, tmp_path):
    (tmp_path / "cache").write_text("a file in its place")

    assert [filled([0]), filled([0])] == [[0], [0]]
