"""Whole runs against a training loop in NumPy."""

from dataclasses import replace

import jax
import numpy as np
import pytest
from scipy.special import softmax

from lenet_jax import noise
from lenet_jax.models.initial import initial_weights
from lenet_jax.training import compiling, engine
from lenet_jax.training.augment import mixed
from lenet_jax.training.order import shuffled
from tests.training import tiny

SIMPLE = "schedule=constant", "optim.l2=0", "seed=4"
MIXUP = "augment.operations=[{type:mixup,alpha:1.0}]"


def mixture(job, images, targets, step):
    """Under mixup, each image is blended with the next of its batch, by the share that was drawn for it."""
    if not (operations := job.config.augment.operations):
        return images, targets
    keys = noise.fold(np.uint32(job.config.seed), noise.AUGMENT, step, np.arange(len(images)))
    blank = np.zeros((len(images), 1, 1, 1))
    kept = np.asarray(jax.jit(mixed, static_argnums=0)(operations, blank, blank, keys)[1])[:, None]
    return (kept * array + (1 - kept) * np.roll(array, -1, 0) for array in (images, targets))


def numpy_run(job):
    """The final weights of `plain` under Nesterov momentum, and each step's (loss, correct answers, images)."""
    config, split, by = job.config, job.dataset.train, job.dataset.preprocessing
    rows = (split.images() * np.array(by.scale) + by.offset).reshape(len(split), -1)
    counts, train = np.bincount(split.labels), config.train
    importance = counts.mean() / counts if config.data.class_weights == "balanced" else np.ones(3)
    weights = average = initial_weights(job.architecture, job.dataset, config.seed)
    velocity, records = dict.fromkeys(weights, 0), []
    for epoch in range(train.epochs):
        order = shuffled(np.uint32(config.seed), epoch, np.arange(len(split), dtype=np.uint32), len(split))
        for batch in np.split(order, range(train.batch_size, len(split), train.batch_size)):
            images, target = mixture(job, rows[batch], np.eye(3)[split.labels[batch]], len(records))
            labels, counted = target.argmax(1), target @ importance
            hidden = images @ weights["0.kernel"] + weights["0.bias"]
            p = softmax(hidden @ weights["1.kernel"] + weights["1.bias"], 1)
            target = target * (1 - train.label_smoothing) + train.label_smoothing / 3
            if train.loss == "msle":
                gap = np.log((1 + p) / (1 + target))
                losses, slope = (gap**2).mean(1), 2 * gap / (1 + p) / 3
            elif train.loss != "cross_entropy":
                gamma = train.loss.gamma
                losses = -(target * (1 - p) ** gamma * np.log(p)).sum(1)
                slope = target * (1 - p) ** gamma * (gamma * np.log(p) / (1 - p) - 1 / p)
            else:
                losses, slope = -(target * np.log(p)).sum(1), -target / p
            late = p * (slope - (p * slope).sum(1, keepdims=True)) * counted[:, None] / len(batch)
            early = late @ weights["1.kernel"].T
            gradients = {"0.kernel": images.T @ early, "0.bias": early.sum(0)}
            gradients |= {"1.kernel": hidden.T @ late, "1.bias": late.sum(0)}
            velocity = {name: 0.9 * velocity[name] + gradient for name, gradient in gradients.items()}
            weights = {n: weights[n] - config.optim.lr * (gradients[n] + 0.9 * velocity[n]) for n in weights}
            decay = min(train.average or 0, (1 + len(records)) / (10 + len(records)))
            average = {name: decay * average[name] + (1 - decay) * weights[name] for name in weights}
            records.append(((losses * counted).mean(), (p.argmax(1) == labels).sum(), len(batch)))
    return average, np.array(records)


def assert_matches_numpy(folder, *arguments):
    run = tiny.train(folder, *arguments, *SIMPLE)
    weights, records = numpy_run(*tiny.jobs(*arguments, *SIMPLE))

    for name, array in weights.items():
        np.testing.assert_allclose(tiny.weights(run)[name], array, atol=1e-5, err_msg=name)
    for row, epoch in zip(run.read_history(), np.split(records, 3), strict=True):
        assert row["train_loss"] == pytest.approx(np.average(epoch[:, 0], weights=epoch[:, 2]), abs=1e-5)
        assert row["train_accuracy"] == pytest.approx(epoch[:, 1].sum() / tiny.EXAMPLES)
    ends = [*range(5, len(records), 5), len(records)]
    assert [row["step"] for row in run.read_steps()] == ends
    means = [part.mean() for part in np.split(records[:, 0], ends[:-1])]
    assert [row["loss"] for row in run.read_steps()] == pytest.approx(means, abs=1e-5)


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["train.label_smoothing=0.2"],
        ["data.class_weights=balanced"],
        ["train.loss=msle", "train.label_smoothing=0.1", "optim.lr=0.3"],
        ["train.loss={name:focal,gamma:1.5}", "train.label_smoothing=0.1"],
        [MIXUP, "data.class_weights=balanced"],
        ["train.average=0.6"],
        ["train.batch_size=64"],
    ],
    ids=" ".join,
)
def test_a_run_matches_numpy_and_counts_every_image_once(tmp_path, plain, arguments):
    assert_matches_numpy(tmp_path, plain, *arguments)


@pytest.mark.parametrize("memory", ["1000000", "1"], ids=["resident", "streamed"])
def test_a_mixed_batch_taken_in_uneven_pieces_gives_the_same_steps(tmp_path, plain, monkeypatch, memory):
    monkeypatch.setattr(compiling, "batch_pieces", lambda *_: (3, 3))
    monkeypatch.setenv("LENET_JAX_DATA_MEMORY", memory)

    assert_matches_numpy(tmp_path, plain, MIXUP)


def test_an_accelerators_blocks_of_steps_stop_at_the_end_of_a_chunk(tmp_path, plain, monkeypatch):
    program = engine.program_for
    monkeypatch.setattr(engine, "program_for", lambda *arguments: replace(program(*arguments), block=2))

    assert_matches_numpy(tmp_path, plain)


def test_the_history_shows_the_rate_that_the_schedule_gave(tmp_path, plain):
    run = tiny.train(tmp_path, plain, "schedule.warmup=0")

    wanted = 0.01 * (1 + np.cos(np.pi * np.array([7, 15, 23]) / 24)) / 2
    assert [row["lr"] for row in run.read_history()] == pytest.approx(wanted, rel=1e-4)
