"""An answer for every labelled image from a model that never trained on it, nor on any image of its group."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lenet_jax.data.dataset import Dataset, pooled
from lenet_jax.data.trained_on import TrainedOn
from lenet_jax.errors import UserError
from lenet_jax.progress import Advance, Track
from lenet_jax.runner.session import Session
from lenet_jax.training.job import Job
from lenet_jax.training.observer import Observer

LEAST_KEPT = 0.9


class Answers(NamedTuple):
    """In the order of `pooled`."""

    predicted: np.ndarray
    loss: np.ndarray  # The cross-entropy of the image's own label.


def deal(groups: np.ndarray, labels: np.ndarray, folds: int) -> np.ndarray:
    """A fold for each image. Whole groups are dealt out in turn, a class at a time and the largest first."""
    _, first, group_of, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    order = np.lexsort((np.random.default_rng(0).random(len(first)), -sizes, labels[first]))
    return (np.argsort(order) % folds)[group_of]


def out_of_fold(job: Job, fold_of: np.ndarray, track: Track) -> Answers:
    """Train the job once without each fold, in a scratch folder, and gather its answers for that fold."""
    held_out = [np.flatnonzero(fold_of == fold) for fold in range(fold_of.max() + 1)]
    jobs = [_without(job, fold_of, fold) for fold in range(len(held_out))]
    answers = Answers(np.empty(len(fold_of), np.int32), np.empty(len(fold_of), np.float32))
    description = f"Training {len(jobs)} models, each without a part of the images"
    with tempfile.TemporaryDirectory() as scratch, track(description, sum(each.steps for each in jobs)) as advance:
        session = Session(Path(scratch), observer=_Progress(advance))
        runs = session.train(jobs)
        if session.stop.is_set():
            raise KeyboardInterrupt
        for run, positions in zip(runs, held_out, strict=True):
            if (metrics := run.read_metrics()).status != "finished":
                raise UserError(f"a model for the review {metrics.status}. {metrics.message} Then review that new run.")
            found = run.read_predictions(len(metrics.classes))["validation"]
            answers.predicted[positions], answers.loss[positions] = found.predicted, found.loss
    return answers


def _without(job: Job, fold_of: np.ndarray, fold: int) -> Job:
    train = np.random.default_rng(fold).permutation(np.flatnonzero(fold_of != fold))
    # Models with equally many images share one compiled program, which is worth leaving out a few.
    if (fewest := len(fold_of) - np.bincount(fold_of).max()) >= LEAST_KEPT * len(train):
        train = train[:fewest]

    def divided(dataset: Dataset) -> Dataset:
        kept, held = (pooled(dataset).part(part, f"fold {fold}") for part in (train, np.flatnonzero(fold_of == fold)))
        return replace(dataset, train=kept, validation=held, test=None, audit=None, trained_on=TrainedOn())

    return replace(job, dataset=divided(job.dataset), features=job.features and divided(job.features))


class _Progress(Observer):
    def __init__(self, advance: Advance) -> None:
        self._advance = advance

    def advanced(self, steps: int, loss: float | None) -> None:
        self._advance(steps)
