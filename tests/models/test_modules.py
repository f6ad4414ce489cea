"""Models as Flax modules: ours in a user's script, and a user's in our training step."""

import functools
import re
from pathlib import Path

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import yaml

import lenet_jax
from lenet_jax.config import registry
from lenet_jax.config.registry import LayerList
from lenet_jax.config.shapes import Shape
from lenet_jax.errors import UserError
from lenet_jax.kernels.planning import Target
from lenet_jax.models.architecture import Architecture
from lenet_jax.models.batch import Training
from lenet_jax.models.forward import forward
from lenet_jax.results.layer_table import layer_table
from tests.models import own, reference
from tests.models.test_network import OUTPUT, conv, random_case

ROOT = Path(__file__).parents[2]
LISTS = [path.stem for path in sorted((ROOT / "conf/model").glob("*.yaml")) if "layers:" in path.read_text()]
IMAGE = Shape(8, 6, 2)


@pytest.mark.parametrize("name", LISTS)
def test_init_and_apply_work_on_a_bundled_model(name):
    model, images = lenet_jax.make_model(name, classes=7), np.random.default_rng(0).normal(size=(2, 16, 16, 3))

    variables = jax.jit(model.init)(jax.random.key(0), images)

    weights = {".".join(key.key for key in path[1:]): leaf for path, leaf in jax.tree.leaves_with_path(variables)}
    assert np.std(weights["1.kernel" if name == "lenet5_1998" else "0.kernel"]) > 0
    wanted = jax.jit(functools.partial(reference.logits, model.layers))(weights, images)
    np.testing.assert_allclose(jax.jit(model.apply)(variables, images), wanted, atol=1e-3)
    assert jax.eval_shape(
        lambda x: jax.jvp(functools.partial(model.apply, variables), (x,), (x,))[1], images
    ).shape == (2, 7)


def test_a_users_script_can_train_and_see_every_layers_output():
    layers = "[{type:batch_norm,activation:relu},{type:dropout},{type:dense,features:classes}]"
    model, images = (
        lenet_jax.make_model("mlp100", f"model.layers={layers}", classes=3),
        jnp.arange(8.0).reshape(2, 2, 2, 1),
    )
    variables = model.init(jax.random.key(0), images)

    _, state = model.apply(variables, images, train=True, rngs={"dropout": jax.random.key(1)}, mutable=True)

    normed, dropped, _ = state["intermediates"]["outputs"]
    np.testing.assert_allclose(normed, np.maximum(images - 3.5, 0) / images.std(), atol=1e-5)
    assert np.all((dropped == 0) | (dropped == 2 * normed))
    np.testing.assert_allclose(state["batch_stats"]["0"]["mean"], [0.35], rtol=1e-5)


def test_a_standard_resnet18_can_be_written_as_a_list():
    (text,) = re.findall(r"```yaml\n(- type: residual.*?)```", (ROOT / "docs/models.md").read_text(), re.DOTALL)

    def block(features, halves):
        (layer,) = yaml.safe_load(text.replace("128", str(features)).replace("stride: 2", f"stride: {1 + halves}"))
        return layer if halves else layer | {"shortcut": []}

    stem = conv(64, kernel=7, stride=2, padding=3, bias=False), {"type": "batch_norm", "activation": "relu"}
    blocks = [block(features, first and features > 64) for features in (64, 128, 256, 512) for first in (True, False)]
    pools = {"type": "max_pool", "size": 3, "stride": 2, "padding": 1}, {"type": "global_avg_pool"}
    model = LayerList(name="resnet18", layers=[*stem, pools[0], *blocks, pools[1], OUTPUT])

    assert Architecture(model, Shape(224, 224, 3), 1000).checked().parameters == 11_689_512  # As in torchvision.


def in_training(architecture, weights, images, target=Target("cpu"), shards=1):  # noqa: B008
    """The logits and the buffers, with the batch shared out and filled up as on several devices."""
    rows = np.arange(-(-len(images) // shards) * shards).reshape(shards, -1)

    def share(rows):
        training = Training(rows.astype(np.uint32), len(images), rows < len(images), "devices")
        return forward(architecture, architecture.variables(weights), jnp.asarray(images)[rows], target, training)

    logits, buffers = jax.jit(jax.vmap(share, axis_name="devices"))(rows)
    return logits.reshape(rows.size, -1)[: len(images)], jax.tree.map(lambda array: array[-1], buffers)


class Norms(nn.Module):
    classes: int

    @nn.compact
    def __call__(self, x, training):
        x = nn.BatchNorm(not training, axis=(1, 3), use_scale=False)(x)
        x = nn.BatchNorm(use_bias=False)(x, not training, mask=x > -0.5)
        tokens = nn.BatchNorm(not training)(x.reshape(-1, x.shape[-1]))
        return nn.Dense(self.classes)(nn.BatchNorm(use_running_average=True)(tokens.reshape(len(x), -1)))


@pytest.mark.parametrize(("kind", "keys"), [(own.Cnn, {"rate": 0.0}), (Norms, {})])
def test_flaxs_batch_norm_on_a_shared_batch_is_as_flax_has_it_on_a_whole_one(registered, kind, keys):
    architecture = Architecture(registered(kind, **keys), IMAGE, 3)
    weights, images = random_case(architecture)
    weights |= {name: 0.5 + array**2 for name, array in weights.items() if name.endswith("var")}

    logits, buffers = in_training(architecture, weights, images, shards=3)

    stock = functools.partial(kind(3, **keys).apply, mutable="batch_stats")
    wanted, state = jax.jit(stock, static_argnums=2)(architecture.flax_variables(weights), images, True)
    np.testing.assert_allclose(logits, wanted, atol=1e-4)
    found = architecture.flax_variables(weights | buffers)["batch_stats"]
    jax.tree.map(functools.partial(np.testing.assert_allclose, atol=1e-5), found, state["batch_stats"])


def test_flaxs_dropout_draws_anew_at_each_call_and_alike_on_any_split(registered):
    class Twice(nn.Module):
        @nn.compact
        def __call__(self, x, deterministic):
            dropout = nn.Dropout(0.25, deterministic=deterministic)
            return nn.Dropout(0.5, (1, 2))(dropout(dropout(x)), deterministic).reshape(len(x), -1)

    architecture, ones = Architecture(registered(Twice), Shape(4, 1, 2), 8), np.ones((2000, 4, 1, 2), np.float32)

    whole, shared = (in_training(architecture, {}, ones, *how)[0] for how in ((None, 1), (Target("cpu"), 3)))

    np.testing.assert_array_equal(whole, shared)
    np.testing.assert_allclose(np.unique(whole), [0, 2 / 0.75**2], rtol=1e-6)
    np.testing.assert_allclose((whole > 0).mean(), 0.5 * 0.75**2, atol=0.02)
    np.testing.assert_allclose((whole.reshape(-1, 4, 2).max(1) > 0).mean(), 0.48, atol=0.03)  # Whole maps go.


def test_flaxs_layers_get_the_same_kernels_as_ours(registered):
    def flax_layers(self, x, train):
        x = nn.max_pool(nn.relu(nn.BatchNorm(not train)(nn.Conv(4, (3, 3))(x))), (2, 2), (2, 2))
        return nn.Dense(3)(nn.Conv(4, (3, 3))(x).reshape(len(x), -1))

    def copies_and_products(model):
        architecture = Architecture(model, IMAGE, 3)
        trace = str(jax.make_jaxpr(functools.partial(in_training, architecture))(*random_case(architecture)))
        return [trace.count(f"= {name}") for name in ("gather", "transpose", "dot_general", "optimization_barrier")]

    layers = conv(4), {"type": "batch_norm", "activation": "relu"}, {"type": "max_pool"}, conv(4), OUTPUT
    ours = copies_and_products(LayerList(name="net", layers=layers))

    assert copies_and_products(registered(module_of(flax_layers))) == ours
    assert min(ours) > 0


def test_a_users_layer_has_its_rows_its_weights_and_an_activation(registered):
    registered(own.Gate, registry.layer)
    model = LayerList(name="net", layers=[conv(4), {"type": "own", "ratio": 4, "activation": "relu"}, OUTPUT])

    assert layer_table(Architecture(model, IMAGE, 3))[2:-2] == [
        ["0", "conv 3x3", "8x6x4", "76"],
        ["1", "own, relu", "8x6x4", ""],
        ["1.Dense_0", "Dense", "1", "5"],
        ["1.Dense_1", "Dense", "4", "8"],
    ]


def module_of(function):
    class Own(nn.Module):
        @nn.compact
        def __call__(self, x, train):
            return function(self, x, train)

    return Own


def head(x):
    return nn.Dense(3)(x.mean((1, 2)))


@pytest.mark.parametrize(
    ("function", "whole", "mixes"),
    [
        (lambda self, x, train: head(x), False, False),
        (lambda self, x, train: head(nn.BatchNorm(True)(x)), False, False),
        (lambda self, x, train: self.sow("losses", "size", x.std(1)) * 0 + head(x), False, False),
        (lambda self, x, train: head(nn.BatchNorm(not train)(x)), True, False),
        (lambda self, x, train: head(nn.SpectralNorm(nn.Conv(2, (1, 1)))(x, update_stats=train)), True, False),
        (lambda self, x, train: head(x - x.mean(0)), True, True),
    ],
)
def test_a_batch_is_cut_into_pieces_only_where_that_changes_nothing(registered, function, whole, mixes):
    architecture = Architecture(registered(module_of(function)), IMAGE, 3)

    assert (architecture.needs_whole_batch, architecture.mixes_images) == (whole, mixes)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda self, x, train: nn.Dense(3)(x), r"model=own: it gives \[batch, 8, 6, 3\], but must give \[batch, 3\]"),
        (lambda self, x, train: (head(x), x), r"it gives a tuple, not an array"),
        (lambda self, x, train: None, r"it gives nothing"),
        (lambda self, x, train: head(x).reshape(-1, 1), r"it gives \[3 \* batch, 1\]"),
        (lambda self, x, train: head(x)[:, : 2 + train], r"it gives \[batch, 2\]"),
        (lambda self, x, train: head(x) + self.variable("state", "n", jnp.int32, 0).value, r"`n` is int32"),
    ],
)
def test_a_model_of_the_wrong_form_gets_a_message(registered, function, message):
    with pytest.raises(UserError, match=message):
        Architecture(registered(module_of(function)), IMAGE, 3).checked()


def test_a_layer_that_loses_the_batch_gets_a_message(registered):
    registered(module_of(lambda self, x, train: x.mean(0)), registry.layer)

    with pytest.raises(UserError, match=r"model\.layers\.1: `own` gives \[8, 6, 2\]\. A layer must give"):
        Architecture(LayerList(name="net", layers=[conv(2), {"type": "own"}, OUTPUT]), IMAGE, 3).checked()


class TrainAsField(nn.Module):
    train: bool = False


class OddArgument(nn.Module):
    def __call__(self, x, mode):
        return x


@pytest.mark.parametrize(("kind", "message"), [(TrainAsField, "Take it as an argument"), (OddArgument, "needs `mode`")])
def test_a_module_that_cannot_be_told_when_it_trains_is_refused(registered, kind, message):
    with pytest.raises(UserError, match=message):
        Architecture(registered(kind), IMAGE, 3).checked()


def test_an_error_in_a_users_module_keeps_its_traceback(registered):
    def broken(self, x, train):
        return x.reshape(5, 5)

    with pytest.raises(TypeError, match="cannot reshape") as caught:
        Architecture(registered(module_of(broken)), IMAGE, 3).checked()

    assert "broken" in [entry.name for entry in caught.traceback]
