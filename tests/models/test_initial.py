import numpy as np
import pytest
from scipy import ndimage, stats

from lenet_jax.config.data import Preprocessing
from lenet_jax.config.registry import LayerList
from lenet_jax.data.dataset import Dataset, Split
from lenet_jax.models.architecture import Architecture
from lenet_jax.models.initial import initial_weights
from tests.models import reference

BY = Preprocessing(height=8, width=8, channels=3, fit="crop", scale=(0.1,) * 3, offset=(-12.7,) * 3, cleanup="none")
PIXELS = ndimage.uniform_filter(np.random.default_rng(0).integers(0, 256, (200, 8, 8, 3), np.uint8), (1, 3, 3, 1))
IMAGES = (PIXELS * 0.1 - 12.7).astype(np.float32)


def drawn(*layers, seed=0, classes="abc"):
    """The layers and their initial weights."""
    train = Split(PIXELS, np.arange(200), np.zeros(200, np.int32), "")
    dataset = Dataset(tuple(classes), train, None, None, BY, np.ones(len(classes)))
    model = LayerList(name="test", layers=[*layers, {"type": "dense", "features": "classes"}])
    return model.layers[:-1], initial_weights(Architecture(model, BY.shape, len(classes)), dataset, seed)


CUT, FLAT = stats.truncnorm(-2, 2), stats.uniform(-1, 2)


@pytest.mark.parametrize(
    ("layer", "fan_in", "fan_out"),
    [
        ({"type": "dense", "features": 100}, 192, 100),
        ({"type": "conv", "features": 200, "kernel": 5}, 75, 5000),
        ({"type": "conv", "features": 600, "kernel": 5, "groups": 3}, 25, 5000),
    ],
)
@pytest.mark.parametrize(
    ("init", "shape", "variance"),
    [
        ("lecun_normal", CUT, lambda i, o: 1 / i),
        ("he_normal", CUT, lambda i, o: 2 / i),
        ("he_uniform", FLAT, lambda i, o: 2 / i),
        ("glorot_normal", CUT, lambda i, o: 2 / (i + o)),
        ("glorot_uniform", FLAT, lambda i, o: 2 / (i + o)),
        ("xavier", stats.norm(), lambda i, o: 2 / (i + o)),
    ],
)
def test_an_initializer_has_its_distribution(layer, fan_in, fan_out, init, shape, variance):
    _, weights = drawn({**layer, "init": init})

    standard = weights["0.kernel"].ravel() / np.sqrt(variance(fan_in, fan_out)) * shape.std()

    assert stats.kstest(standard, shape.cdf).pvalue > 0.001
    assert (abs(standard).max() > 3) == (init == "xavier")
    assert not weights["0.bias"].any()


def test_weights_depend_on_the_seed_and_not_on_other_layers():
    square = {"type": "dense", "features": 192}
    first, longer, reseeded = drawn(square)[1], drawn(square, square)[1], drawn(square, seed=1)[1]

    np.testing.assert_array_equal(first["0.kernel"], longer["0.kernel"])
    for other in (longer["1.kernel"], reseeded["0.kernel"]):
        assert abs(np.corrcoef(first["0.kernel"].ravel(), other.ravel())[0, 1]) < 0.03


def test_whitening_gives_uncorrelated_maps_of_unit_power_and_their_negatives():
    conv = {"type": "conv", "features": 24, "kernel": 2, "padding": "valid", "init": "whitening"}

    maps = np.asarray(reference.logits(*drawn(conv), IMAGES)).reshape(-1, 24)

    np.testing.assert_allclose(maps[:, ::2].T @ maps[:, ::2] / len(maps), np.eye(12), atol=0.01)
    np.testing.assert_allclose(maps[:, 1::2], -maps[:, ::2], atol=0.01)


@pytest.mark.parametrize("kernel", [2, 3])
def test_identity_passes_its_input_through_and_draws_any_further_maps(kernel):
    conv = {"type": "conv", "features": 5, "kernel": kernel, "init": "identity"}

    maps = np.asarray(reference.logits(*drawn(conv), IMAGES)).reshape(200, 8, 8, 5)

    np.testing.assert_allclose(maps[..., :3], IMAGES, atol=0.01)
    assert maps[..., 3:].std((0, 1, 2)).min() > 0.1


def test_rbf_codes_follow_the_names_of_digits_and_are_random_for_other_classes():
    def codes(classes):
        layers = {"type": "dense", "features": 84}, {"type": "rbf", "features": "classes"}
        return drawn(*layers, classes=classes)[1]["1.codes"].T

    digits, others = codes("0123456789"), codes("abc")

    np.testing.assert_array_equal(codes("17"), digits[[1, 7]])
    assert (digits[7].reshape(12, 7)[0] == 1).all()  # The bar of the seven.
    assert set(digits.flat) == set(others.flat) == {-1, 1}
    assert len(np.unique([*digits, *others], axis=0)) == 13
