"""Scores in words, the same for terminals and pages."""

from collections.abc import Sequence

import numpy as np

from lenet_jax.data.balance import is_unbalanced
from lenet_jax.results.metrics import Scores, accuracy_interval, class_scores
from lenet_jax.text import some

LISTED_CONFUSIONS = 10
AGAINST_DIVERGENCE = "Lower `optim.lr`, or set `optim.clip=1`."


def headline_scores(scores: Scores, matrix: np.ndarray) -> dict[str, float]:
    """The shares to show, by title. Where accuracy alone would mislead, it gets company."""
    shares = {"Accuracy": scores.accuracy}
    if scores.clean_accuracy is not None:
        shares[f"Without the {scores.seen:,} seen in training"] = scores.clean_accuracy
    if is_unbalanced(matrix.sum(axis=1)):
        shares |= {"Balanced accuracy": scores.balanced_accuracy, "Majority baseline": scores.majority_baseline}
    return shares | {"Macro precision": scores.precision, "Macro recall": scores.recall, "Macro F1": scores.f1}


def interval_sentence(matrix: np.ndarray) -> str:
    low, high = accuracy_interval(int(matrix.trace()), int(matrix.sum()))
    return f"The 95% interval of the accuracy is {low:.1%} to {high:.1%}."


def confusion_rows(matrix: np.ndarray, classes: Sequence[str]) -> list[list[str]]:
    """The commonest mistakes, under a header."""
    cells = [(row, column) for row, column in np.argwhere(matrix).tolist() if row != column]
    commonest = sorted(cells, key=lambda cell: -matrix[cell])[:LISTED_CONFUSIONS]
    rows = ([classes[row], classes[column], f"{matrix[row, column]:,}"] for row, column in commonest)
    return [["Actual", "Predicted", "Images"], *rows]


def never_predicted(matrix: np.ndarray, classes: Sequence[str]) -> str | None:
    """A warning, if a class has images but none was given its name."""
    each = class_scores(matrix)
    names = [classes[index] for index in np.flatnonzero((each.actual > 0) & (each.predicted == 0)).tolist()]
    if not names:
        return None
    remedy = "Try `data.class_weights=balanced`" if is_unbalanced(each.actual) else "Try training for longer"
    return f"The model never predicts {some(names)}. {remedy}, or more images."
