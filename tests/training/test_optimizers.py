from types import SimpleNamespace

import jax
import numpy as np
import optax
import pytest

from lenet_jax.config.compose.request import compose
from lenet_jax.config.shapes import Shape
from lenet_jax.models.architecture import Architecture
from lenet_jax.training.schedule import rate_factor
from lenet_jax.training.update import initial_state, updated

RATES = [0.1, 0.1, 0.02, 0.02, 0.3]
SIZES = [3.0, 0.01, 1.0, 0.02, 2.0]  # Of the gradients: some are clipped, and some are not.


def config(*arguments):
    (job,) = compose(["model=mlp100", "model.layers.0.features=6", *arguments]).jobs
    return job


def heavy_ball(optim, name, gradient, rate, memory, step):
    memory["v"] = optim.momentum * memory.get("v", 0) + gradient
    return -rate * memory["v"]


def nesterov(optim, name, gradient, rate, memory, step):
    memory["v"] = optim.momentum * memory.get("v", 0) + gradient
    return -rate * (gradient + optim.momentum * memory["v"])


def dl4j_nesterov(optim, name, gradient, rate, memory, step):
    memory["v"] = optim.momentum * memory.get("v", 0) - rate * gradient
    return optim.momentum * memory["v"] - rate * gradient


def adam(optim, name, gradient, rate, memory, step):
    first, second = optim.momentum, getattr(optim, "beta2", 0.99)
    memory["m"] = first * memory.get("m", 0) + (1 - first) * gradient
    memory["s"] = second * memory.get("s", 0) + (1 - second) * gradient**2
    spread = np.sqrt(memory["s"] / (1 - second**step)) + getattr(optim, "epsilon", 1e-8)
    return -rate * memory["m"] / (1 - first**step) / spread


def rmsprop(optim, name, gradient, rate, memory, step):
    memory["s"] = optim.beta2 * memory.get("s", 0) + (1 - optim.beta2) * gradient**2
    memory["v"] = optim.momentum * memory.get("v", 0) - rate * gradient / np.sqrt(memory["s"] + optim.epsilon)
    return memory["v"]


def adagrad(optim, name, gradient, rate, memory, step):
    memory["s"] = memory.get("s", optim.initial) + gradient**2
    return -rate * gradient / np.sqrt(memory["s"] + optim.epsilon)


def lion(optim, name, gradient, rate, memory, step):
    mean = memory.get("m", 0)
    memory["m"] = optim.beta2 * mean + (1 - optim.beta2) * gradient
    return -rate * np.sign(optim.momentum * mean + (1 - optim.momentum) * gradient)


def muon(optim, name, gradient, rate, memory, step):
    if name != "0.kernel":
        factor = optim.head_factor if name.endswith("kernel") else optim.bias_factor
        return factor * adam(optim, name, gradient, rate, memory, step)
    left, values, right = np.linalg.svd(nesterov(optim, name, gradient, 1, memory, step), full_matrices=False)
    values /= np.linalg.norm(values)
    for _ in range(4):
        values = 3.4445 * values - 4.7750 * values**3 + 2.0315 * values**5
    return rate * 0.2 * np.sqrt(max(gradient.shape)) * (left * values) @ right


@pytest.mark.parametrize(
    ("rule", "arguments"),
    [
        (heavy_ball, ["optim=sgd", "optim.clip=null"]),
        (heavy_ball, ["optim=sgd", "optim.momentum=0.7"]),
        (nesterov, ["optim=nesterov"]),
        (dl4j_nesterov, ["optim=nesterov", "optim.lr_in_velocity=true"]),
        (adam, ["optim=adam", "optim.beta2=0.9", "optim.epsilon=0.01"]),
        (adam, ["optim=adamw", "optim.clip=0.5"]),
        (rmsprop, ["optim=rmsprop", "optim.momentum=0.5", "optim.epsilon=0.01"]),
        (adagrad, ["optim=adagrad", "optim.initial=0.3"]),
        (lion, ["optim=lion", "optim.beta2=0.7"]),
        (muon, ["optim=muon", "optim.head_factor=0.3", "optim.bias_factor=2"]),
    ],
)
def test_an_optimizer_clips_adds_l2_applies_its_rule_and_decays_kernels_alone(rule, arguments):
    job = config(*arguments, "optim.l2=0.2", "optim.weight_decay=0.3")
    optim, architecture = job.optim, Architecture(job.model, Shape(3, 3, 1), 3)
    random = np.random.default_rng(0)
    wanted = {name: random.normal(size=weight.shape) for name, weight in architecture.weights.items()}
    found, memories = wanted.copy(), {name: {} for name in wanted}

    recipe = SimpleNamespace(model=job.model, optim=optim, architecture=architecture, precision="float32")
    advance = jax.jit(lambda weights, state, gradients, rate: updated(recipe, rate, 0.0, gradients, state, weights))
    state = jax.jit(lambda weights: initial_state(recipe, weights))(found)
    for step, (rate, size) in enumerate(zip(RATES, SIZES, strict=True), 1):
        gradients = {name: random.normal(0, size, array.shape) for name, array in wanted.items()}
        with jax.default_matmul_precision("highest"):
            found, state = advance(found, state, gradients, rate)
        shrink = min(1, (optim.clip or np.inf) / np.sqrt(sum((array**2).sum() for array in gradients.values())))
        for name, weight in wanted.items():
            penalised = weight * name.endswith("kernel")
            change = rule(optim, name, shrink * gradients[name] + optim.l2 * penalised, rate, memories[name], step)
            wanted[name] = weight + change - rate * optim.weight_decay * penalised

    for name, array in wanted.items():
        np.testing.assert_allclose(found[name], array, atol=1e-4, err_msg=name)


def factors(*arguments, steps=40):
    schedule = config(*arguments).schedule
    return np.asarray(jax.jit(jax.vmap(lambda step: rate_factor(schedule, step, steps)))(np.arange(steps)))


def sampled(schedule, steps):
    return np.asarray(jax.jit(jax.vmap(schedule))(np.array(steps)))


@pytest.mark.parametrize(
    ("name", "rise", "fall"),
    [
        ("cosine", optax.linear_schedule(0, 1, 10), optax.cosine_decay_schedule(1, 30, 0.2)),
        ("linear", optax.linear_schedule(0, 1, 10), optax.linear_schedule(1, 0.2, 30)),
        ("one_cycle", optax.cosine_onecycle_schedule(40, 1, 0.25, 25), optax.cosine_decay_schedule(1, 30, 0.2)),
    ],
)
def test_a_decaying_schedule_matches_optax_but_wastes_no_step_on_a_rate_of_zero(name, rise, fall):
    found = factors(f"schedule={name}", "schedule.warmup=0.25", "schedule.final=0.2")

    np.testing.assert_allclose(found, [*sampled(rise, range(1, 11)), *sampled(fall, range(30))], atol=1e-6)


@pytest.mark.parametrize("arguments", [["schedule.warmup=0"], ["schedule.warmup=0.99"], ["schedule=constant"]])
def test_a_run_of_one_step_takes_it_at_the_full_rate(arguments):
    np.testing.assert_allclose(factors(*arguments, steps=1), [1])


def test_steps_hold_each_factor_from_a_step_or_a_share_without_compounding():
    found = factors("schedule=steps", "schedule.factors=[[3,0.5],[0.5,0.1],[30,2]]")

    np.testing.assert_allclose(found, [1] * 3 + [0.5] * 17 + [0.1] * 10 + [2] * 10)
