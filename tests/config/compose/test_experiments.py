"""Each recipe is written out here from its source, so that a change of a default cannot change an experiment."""

import pytest

from lenet_jax.config.compose.options import options
from lenet_jax.config.compose.request import compose
from lenet_jax.config.shapes import Shape
from lenet_jax.config.yaml_file import read_yaml
from lenet_jax.models.architecture import Architecture


def nesterov(lr, l2=0.0, weight_decay=0.0):
    rule = {"name": "nesterov", "momentum": 0.9, "lr_in_velocity": True, "clip": None}
    return {**rule, "lr": lr, "l2": l2, "weight_decay": weight_decay}


def adam(epsilon):
    rule = {"name": "adam", "momentum": 0.9, "beta2": 0.999, "clip": None, "l2": 0, "weight_decay": 0}
    return {**rule, "lr": 0.001, "epsilon": epsilon}


RATES = {0: 0.06, 200: 0.05, 600: 0.028, 800: 0.006, 1000: 0.001}
RECIPES = {  # Parameters, initializer, optimizer, batch, epochs, seed, published and expected accuracy.
    "dl4j_lenet": (431_080, "xavier", nesterov(0.06, l2=5e-4), 54, 1, 1234, 0.9886, 0.9886),
    "dl4j_mlp1000": (795_010, "xavier", nesterov(0.006, l2=1e-4), 10, 2, 123, 0.97, 0.97),
    "dl4j_mlp100": (79_510, "xavier", nesterov(0.006, weight_decay=8e-7 / 0.006), 128, 1, 123, None, 0.9),
    "keras_lenet5": (61_706, "glorot_uniform", adam(1e-7), 32, 5, 0, 0.98, 0.98),
    "dl4j_cifar10": (168_362, "glorot_uniform", adam(1e-8), 16, 512, 1611, 0.8406, 0.30),
}


@pytest.mark.parametrize("name", RECIPES)
def test_a_tutorial_resolves_to_its_recipe(name):
    parameters, init, optim, batch, epochs, seed, published, expected = RECIPES[name]
    cifar = name == "dl4j_cifar10"
    request = compose([f"experiment={name}"])
    (config,) = request.jobs
    data, train = config.data, config.train

    assert Architecture(config.model, Shape(32, 32, 3) if cifar else Shape(28, 28, 1), 10).parameters == parameters
    assert {layer.init for layer in config.model.layers if hasattr(layer, "init")} == {init}
    assert config.optim.model_dump() == optim
    assert (train.batch_size, train.epochs, config.seed) == (batch, epochs, seed)
    assert (train.loss, train.precision) == ("msle" if cifar else "cross_entropy", "float32")
    assert (train.label_smoothing, train.average, train.patience, train.views) == (0, None, None, 1)
    assert (data.name, data.limit_train, data.limit_test) == (
        ("cifar10", 512, None) if cifar else ("mnist", None, None)
    )
    assert (data.normalize, data.validation, data.class_weights, config.augment.operations) == ("unit", 0, "none", ())
    assert (request.published and request.published.accuracy, request.expected.accuracy) == (published, expected)
    if name == "dl4j_lenet":
        assert {step: 0.06 * factor for step, factor in config.schedule.factors} == pytest.approx(RATES, rel=1e-15)
    else:
        assert config.schedule.name == "constant"


def test_lecun_1998_has_the_papers_network_pixels_and_passes(one):
    config = one("experiment=lecun_1998")

    assert Architecture(config.model, Shape(28, 28, 1), 10).parameters == 60_000
    assert (config.data.normalize, config.data.validation, config.train.epochs) == ((-0.1, 1.175), 0, 20)
    assert config.augment.operations == ()


@pytest.mark.parametrize("name", [*RECIPES, "lecun_1998"])
def test_a_published_recipe_inherits_no_value_of_its_optimizer_or_schedule(name, one):
    written, config = read_yaml(options("experiment")[name])[0], one(f"experiment={name}").model_dump()

    for group in ("optim", "schedule"):
        assert written.get(group, {}).keys() == config[group].keys() - {"name"}


@pytest.mark.parametrize("name", options("experiment"))
def test_a_bundled_experiment_opens_with_what_it_is_and_states_its_figure(name):
    assert options("experiment")[name].read_text(encoding="utf-8").startswith("# ")
    assert name == "photos_best" or compose([f"experiment={name}"]).expected  # That one has no data of its own.
