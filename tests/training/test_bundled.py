"""Every bundled file is traced on the shape of its real data, and every model takes real steps."""

import functools

import jax
import numpy as np
import pytest

from lenet_jax.config.backbones import PRETRAINED_MODELS
from lenet_jax.config.compose.options import options
from lenet_jax.config.compose.request import compose
from lenet_jax.config.data import Preprocessing
from lenet_jax.data.dataset import Dataset, Split
from lenet_jax.kernels.planning import Target
from lenet_jax.models.architecture import Architecture
from lenet_jax.models.initial import initial_weights
from lenet_jax.training.chunk import advance
from lenet_jax.training.job import Job
from lenet_jax.training.program import Hyperparameters, Program
from lenet_jax.training.state import fresh_state, start_optimizer

EXAMPLES = 4


def chunk(argument, platform, *overrides):
    """The jitted training program of a file, and arguments for one step on four random images."""
    config = compose([argument, *overrides]).jobs[0]
    side, channels = (32, 3) if "cifar" in config.data.name + config.model.name else (28, 1)
    pixels = np.random.default_rng(0).integers(0, 256, (EXAMPLES, side, side, channels), np.uint8)
    scaling = {"scale": (1 / 128,) * channels, "offset": (-1.0,) * channels}
    by = Preprocessing(height=side, width=side, channels=channels, fit="crop", cleanup="none", **scaling)
    split = Split(pixels, np.arange(EXAMPLES), np.arange(EXAMPLES, dtype=np.int32), "")
    dataset = Dataset(tuple("0123456789"), split, None, None, by, np.ones(10, np.float32))
    job = Job(config, dataset, Architecture(config.model, by.shape, 10).checked())
    state = fresh_state(job.static_recipe, initial_weights(job.architecture, dataset, 0))
    start = jax.jit(functools.partial(start_optimizer, job.static_recipe))
    state = state._replace(optimizer=start(Hyperparameters.of(job).values, state.variables["params"]))
    program = Program(job.static_recipe, Target(platform, config.train.precision), chunk=1, piece=EXAMPLES)
    arguments = state, Hyperparameters.of(job), pixels.reshape(EXAMPLES, -1), split.labels, np.int32(0), np.int32(1)
    return jax.jit(functools.partial(advance, program)), arguments


def choices(*groups):
    pretrained = "auto", "photos_best", *PRETRAINED_MODELS  # Their tests have tiny backbones.
    return [f"{group}={name}" for group in groups for name in options(group) if name not in pretrained]


@pytest.mark.parametrize("choice", choices("experiment", "optim", "schedule", "augment"))
def test_every_bundled_file_gives_a_step_that_keeps_the_states_shape(choice):
    step, arguments = chunk(choice, "gpu", *["model=mlp100"] * (not choice.startswith("experiment")))

    state, _ = step.eval_shape(*arguments)

    described = functools.partial(jax.tree.map, lambda leaf: (leaf.shape, leaf.dtype))
    assert described(state) == described(arguments[0])


@pytest.mark.parametrize("choice", choices("model"))
def test_a_step_of_every_bundled_model_lowers_its_loss(choice):
    step, (state, *rest) = chunk(choice, "cpu", "optim.lr=0.003", "schedule=constant")

    with jax.default_device(jax.devices("cpu")[0]):
        state, before = step(state, *rest)
        _, after = step(jax.tree.map(np.asarray, state), *rest)

    assert np.asarray(after)[0, 0] < np.asarray(before)[0, 0]


@pytest.mark.parametrize(("platform", "name"), [("gpu", "cuda"), ("tpu", "tpu")])
@pytest.mark.parametrize("choice", choices("model"))
def test_every_bundled_model_lowers_for_accelerators(choice, platform, name):
    step, arguments = chunk(choice, platform)

    exported = jax.export.export(step, platforms=[name])(*arguments)

    assert exported.platforms == (name,)
    assert "stablehlo.while" in exported.mlir_module()
