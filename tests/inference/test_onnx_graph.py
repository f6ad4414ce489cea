"""onnxruntime and JAX share no arithmetic, so each is the other's oracle."""

from pathlib import Path
from typing import get_args

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
import onnx
import pytest
import yaml

from lenet_jax.config import registry
from lenet_jax.config.registry import ActivationName
from lenet_jax.errors import UserError
from lenet_jax.inference.classifier import Classifier, softmax
from lenet_jax.inference.export import onnx_runner
from lenet_jax.inference.onnx_graph import to_onnx
from tests.models import own

MODELS = sorted((Path(__file__).parents[2] / "conf" / "model").glob("*.yaml"))
BUNDLED = [path for path in MODELS if "layers" in yaml.safe_load(path.read_text())]  # `tests/photos` has the others.
NETWORKS = yaml.safe_load("""
strides and padding:
  - {type: conv, features: 4, kernel: [4, 3], stride: [2, 1], padding: same, activation: gelu}
  - {type: conv, features: 5, kernel: [2, 3], stride: [1, 2], padding: [2, 1], bias: false, activation: silu}
  - {type: conv, features: 2, kernel: 2, padding: valid, connections: [[3, 0], [4, 1, 2]], activation: elu}
  - {type: dense, features: classes}
pools of negative values:
  - {type: max_pool, size: [2, 3], stride: [1, 2], padding: same}
  - {type: avg_pool, size: 3, stride: 2, padding: 1, activation: leaky_relu}
  - {type: avg_pool, size: [2, 4], stride: 1, padding: same}
  - {type: conv, features: 4, kernel: 1}
  - {type: max_pool, size: 3, stride: 2, padding: 2}
  - {type: dense, features: classes}
zeros before pools:
  - {type: conv, features: 4, kernel: 1}
  - {type: pad, to: 15}
  - {type: max_pool, size: 3}
  - {type: pad, to: 7}
  - {type: avg_pool, size: 3, stride: 1, padding: 1}
  - {type: pad, to: 8}
  - {type: avg_pool, size: 2}
  - {type: dense, features: classes}
the layers of 1998:
  - {type: pad, to: 14, value: -0.7}
  - {type: conv, features: 4, kernel: 2, padding: valid, activation: tanh}
  - {type: subsample, activation: scaled_tanh}
  - {type: rbf, features: classes, scale: 0.1}
blocks within blocks:
  - type: residual
    activation: relu
    layers:
      - {type: conv, features: 6, stride: 2}
      - {type: residual, layers: [{type: batch_norm, epsilon: 0.1, activation: sigmoid}, {type: dropout}]}
  - {type: global_max_pool}
  - {type: dense, features: 8, bias: false}
  - {type: batch_norm, scale: false}
  - {type: activation, activation: tanh}
  - {type: dense, features: classes}
groups and shortcuts:
  - {type: depthwise_conv, multiplier: 2, stride: [1, 2]}
  - {type: layer_norm}
  - type: residual
    layers: [{type: conv, features: 4, groups: 2, stride: 2}]
    shortcut: [{type: conv, features: 4, kernel: 1, stride: 2}, {type: batch_norm}]
  - {type: dense, features: classes}
maps as classes:
  - {type: conv, features: classes, activation: relu}
  - {type: global_avg_pool}
""")


def assert_agreement(model):
    graph = to_onnx(model)
    onnx.checker.check_model(graph, full_check=True)
    random = np.random.default_rng(1)
    noise = random.integers(256, size=(7, *model.preprocessing.shape))
    images = (noise * random.uniform(size=(7, 1, 1, 1))).astype(np.uint8)
    expected = softmax(Classifier(model).scorer(images))
    run = onnx_runner(graph.SerializeToString())

    assert np.ptp(np.log(expected), axis=0).max() > 0.01, "the images must matter"
    # Relative, and so stricter than 1e-4: a wrong layer cannot hide behind a small probability.
    np.testing.assert_allclose(run(images), expected, rtol=1e-4)
    np.testing.assert_allclose(run(images[:1]), expected[:1], rtol=1e-4)


@pytest.mark.parametrize("path", BUNDLED, ids=lambda path: path.stem)
def test_onnxruntime_agrees_with_jax_on_a_bundled_model(path, random_model):
    assert_agreement(random_model(yaml.safe_load(path.read_text())["layers"], (32, 32, 3)))


@pytest.mark.parametrize("name", NETWORKS)
def test_onnxruntime_agrees_with_jax_on_odd_networks(name, random_model):
    assert_agreement(random_model(NETWORKS[name], (13, 11, 3)))


@pytest.mark.parametrize("views", [2, 6])
def test_onnxruntime_averages_the_same_views(views, random_model):
    assert_agreement(random_model([{"type": "dense", "features": "classes"}], (5, 4, 1), views=views))


@pytest.mark.parametrize("kind", [own.Cnn, own.Mobile, own.Vit, own.Oddities], ids=lambda kind: kind.__name__)
def test_onnxruntime_agrees_with_jax_on_a_users_module(kind, random_model, registered):
    assert_agreement(random_model(registered(kind), (12, 8, 3), views=1 + (kind is own.Vit)))


def test_an_operation_that_has_no_translation_is_named(random_model, registered):
    class Sorted(nn.Module):
        classes: int

        @nn.compact
        def __call__(self, x):
            return nn.Dense(self.classes)(jnp.sort(x.reshape(len(x), -1)))

    with pytest.raises(UserError, match=r"uses jax's `sort`.*cannot be written as ONNX"):
        to_onnx(random_model(registered(Sorted), (3, 3, 1)))


def test_the_odd_networks_hold_every_layer_type_and_activation(random_model):
    models = (random_model(layers, (13, 11, 3)) for layers in NETWORKS.values())
    used = [spec for model in models for spec in model.architecture.specs.values()]

    assert {spec.type for spec in used} == {name for name, entry in registry.layer.entries.items() if entry.bundled}
    assert {spec.activation for spec in used} == set(get_args(ActivationName))
