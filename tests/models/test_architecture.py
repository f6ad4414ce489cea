import pytest

from lenet_jax.config.compose.request import compose
from lenet_jax.config.registry import LayerList
from lenet_jax.config.shapes import Shape
from lenet_jax.errors import UserError
from lenet_jax.models.architecture import Architecture

MNIST, CIFAR = Shape(28, 28, 1), Shape(32, 32, 3)
OUTPUT = {"type": "dense", "features": "classes"}


def network(*layers, image=(8, 8, 1)):
    return Architecture(LayerList(name="test", layers=list(layers)), Shape(*image), 10)


def nested(depth):
    return {"type": "residual", "layers": [nested(depth - 1)]} if depth else {"type": "dropout"}


def conv(features=2, **keys):
    return {"type": "conv", "features": features, **keys}


@pytest.mark.parametrize(
    ("name", "image", "count"),
    [
        ("lenet5", MNIST, 61_706),
        ("lenet5_wide", MNIST, 431_080),
        ("lenet5_1998", MNIST, 60_000),
        ("mlp1000", MNIST, 795_010),
        ("mlp100", MNIST, 79_510),
        ("cifar_cnn", CIFAR, 168_362),
    ],
)
def test_bundled_models_have_their_published_numbers_of_parameters(name, image, count):
    (config,) = compose([f"model={name}"]).jobs

    assert Architecture(config.model, image, 10).checked().parameters == count


@pytest.mark.parametrize(
    ("layer", "output"),
    [
        (conv(stride=2), (5, 4, 2)),
        (conv(kernel=[5, 2], padding="valid"), (5, 6, 2)),
        (conv(padding=[2, 0], stride=[1, 3]), (11, 2, 2)),
        ({"type": "max_pool"}, (4, 3, 3)),
        ({"type": "avg_pool", "size": 3, "stride": 2, "padding": "same"}, (5, 4, 3)),
        ({"type": "global_max_pool"}, (1, 1, 3)),
        ({"type": "subsample"}, (4, 3, 3)),
        ({"type": "pad", "to": 8}, (9, 8, 3)),
        ({"type": "residual", "layers": [conv(5, stride=2)]}, (5, 4, 5)),
        ({"type": "rbf", "features": "classes"}, (10,)),
        ({"type": "depthwise_conv", "multiplier": 2, "stride": 2}, (5, 4, 6)),
    ],
)
def test_a_layer_knows_its_output_shape(layer, output):
    assert network(layer, OUTPUT, image=(9, 7, 3)).layers[0].output == output


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ([conv(kernel=5, padding="valid")] * 2, r"layers\.1: a 5x5 window does not fit its 4x4 input"),
        ([OUTPUT, {"type": "max_pool"}], r"layers\.1: a 2x2 window does not fit its 1x1 input"),
        ([{"type": "max_pool", "padding": 2}], r"layers\.0: `padding: 2` leaves some windows empty"),
        ([{"type": "dense", "features": 7}], r"layers\.0: the network ends in 7 values, but the data has 10 classes"),
        ([conv("classes")], r"ends in 8x8x10 values"),
        ([conv(connections=[[0], [1]])], r"layers\.0: `connections` needs one list for each of the 2 features"),
        ([conv(connections=[[0], [0]], init="identity")], r"needs every connection"),
        ([conv(3), conv(4, groups=2)], r"layers\.1: `groups: 2` must divide both its 3 input maps and its 4"),
        ([conv(), conv(groups=2, init="identity")], r"needs every connection. Remove `groups`"),
        (
            [{"type": "residual", "layers": [conv(stride=2)], "shortcut": [conv()]}],
            r"layers\.0: its layers give 4x4x2, but its shortcut gives 8x8x2",
        ),
        ([{"type": "residual", "layers": [conv()], "shortcut": [conv(groups=2)]}], r"layers\.0\.shortcut\.0: `gr"),
        ([{"type": "pad", "to": 10**30}], r"layers\.0: .* values in one layer's output is past the limit"),
        ([conv(padding=10**30)], r"layers\.0: a window's size, stride or padding is past the limit"),
        ([conv(), conv(init="whitening")], r"layers\.1: .* only the first layer"),
        ([{"type": "residual", "layers": [conv(kernel=9, padding="valid")]}], r"layers\.0\.layers\.0: a 9x9 window"),
        ([{"type": "residual", "layers": [conv(padding="valid")]}], r"layers\.0: the block turns 8x8x1 into 6x6x2"),
        ([{"type": "dense", "features": 10**8}, OUTPUT], r"parameters is past the limit"),
        ([nested(26), OUTPUT], r"26 nested blocks is past the limit"),
        ([{"type": "dropout"}] * 1000 + [OUTPUT], r"1,001 layers is past the limit"),
    ],
)
def test_a_network_that_does_not_fit_names_the_layer_and_the_cause(layers, message):
    with pytest.raises(UserError, match=message):
        network(*layers).checked()


def test_fixed_weights_and_running_statistics_are_not_parameters():
    layers = conv(4, init="whitening"), {"type": "batch_norm", "scale": False}, {"type": "rbf", "features": "classes"}

    assert [layer.parameters for layer in network(*layers).layers] == [4, 4, 0]


def test_blocks_may_nest_up_to_the_limit():
    assert len(network(nested(25), OUTPUT).checked().layers) == 27
