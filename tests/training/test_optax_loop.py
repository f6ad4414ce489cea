"""Whole runs, stopped and resumed, against the loop that Optax's manual teaches."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import lenet_jax
from lenet_jax.models.initial import initial_weights
from lenet_jax.runner.launch import resume
from lenet_jax.training.optimizers import muon
from lenet_jax.training.order import shuffled
from lenet_jax.training.recorder import RunRecorder
from tests.training import tiny

KERNELS = {"0.kernel": True, "0.bias": False, "1.kernel": True, "1.bias": False}
PLUGINS = {
    "their_adagrad": lambda lr=0.1: optax.adagrad(lr),
    "prodigy": lambda lr=1.0: optax.contrib.prodigy(lr, estim_lr0=1e-3),
    "injected": lambda lr=0.01: optax.inject_hyperparams(optax.adam)(lr),
    "two_traces": lambda lr=0.01: optax.chain(optax.trace(0.5), optax.trace(0.8), optax.scale_by_learning_rate(lr)),
    "noisy_halves": lambda lr=0.01: optax.chain(optax.add_noise(0.01, 0.5, key=3), optax.adam(lr, mu_dtype="bfloat16")),
    "stateless": lambda lr=0.1: optax.sgd(lr),
}
BUNDLED = {
    "sgd": lambda lr: optax.sgd(lr),
    "nesterov": lambda lr: optax.sgd(lr, 0.9, nesterov=True),
    "adam": optax.adam,
    "adamw": lambda lr: optax.adamw(lr, weight_decay=0.05, mask=KERNELS),
    "rmsprop": optax.rmsprop,
    "adagrad": optax.adagrad,
    "lion": lambda lr: optax.lion(lr, weight_decay=0.3, mask=KERNELS),
    # Optax's Muon has other constants, so this one checks the loop alone. `test_optimizers.py` checks the rule.
    "muon": lambda lr: optax.chain(
        optax.add_decayed_weights(0.0), muon(1.0, 0.9, 0.3, 1.0, KERNELS, "float32"), decay_and_scale(lr)
    ),
}


def decay_and_scale(lr):
    return optax.chain(optax.add_decayed_weights(-0.05, KERNELS), optax.scale_by_schedule(lr))


def optax_run(job, rule):
    split, by, optim = job.dataset.train, job.dataset.preprocessing, job.config.optim
    rows = np.float32(split.images() * np.array(by.scale) + by.offset).reshape(len(split), -1)
    schedule = optax.linear_schedule(optim.lr, 0, job.steps)
    optimizer = optax.chain(optax.clip_by_global_norm(2.0), optax.add_decayed_weights(0.01, KERNELS), rule(schedule))

    def loss(params, images, labels, shares):
        logits = (images @ params["0.kernel"] + params["0.bias"]) @ params["1.kernel"] + params["1.bias"]
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels) @ shares

    @jax.jit
    def step(params, state, *batch):
        updates, state = optimizer.update(jax.grad(loss)(params, *batch), state, params)
        return optax.apply_updates(params, updates), state

    params = jax.tree.map(jnp.asarray, initial_weights(job.architecture, job.dataset, 0))
    state = jax.jit(optimizer.init)(params)
    for epoch in range(job.epochs):
        order = shuffled(np.uint32(0), epoch, np.arange(len(split), dtype=np.uint32), len(split))
        for batch in np.split(order, range(tiny.BATCH, len(split), tiny.BATCH)):
            shares = np.float32(np.arange(tiny.BATCH) < len(batch)) / len(batch)  # One shape, for one compilation.
            filled = np.resize(batch, tiny.BATCH)
            params, state = step(params, state, rows[filled], split.labels[filled], shares)
    return params


@pytest.mark.usefixtures("_own_registry")
@pytest.mark.parametrize("name", [*BUNDLED, *PLUGINS])
def test_an_optimizer_equals_a_plain_optax_loop_across_a_resume(plain, tmp_path, monkeypatch, name):
    if name in PLUGINS:
        lenet_jax.optimizer(name)(PLUGINS[name])
    arguments = plain, f"optim={name}", "optim.clip=2", "optim.l2=0.01", "schedule=linear", "schedule.warmup=0"
    add_steps = RunRecorder.add_steps
    with monkeypatch.context() as patch:
        patch.setattr(
            RunRecorder, "add_steps", lambda run, *rest: 1 / (run.history.step < 10) and add_steps(run, *rest)
        )
        run = tiny.train(tmp_path, *arguments, "train.checkpoint_seconds=1e-9")
    assert (run.read_metrics().status, run.read_checkpoint()[1]["step"]) == ("failed", 11)

    resume(tmp_path)

    for key, array in optax_run(*tiny.jobs(*arguments), (BUNDLED | PLUGINS)[name]).items():
        np.testing.assert_allclose(tiny.weights(run)[key], array, atol=2e-4 if "halves" in name else 2e-5, err_msg=key)
