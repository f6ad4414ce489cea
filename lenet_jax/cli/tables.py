"""Results as tables on standard output."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from lenet_jax.cli.terminal import note, out, say
from lenet_jax.results.columns import aligned, shown
from lenet_jax.results.metrics import Scores
from lenet_jax.results.wording import confusion_rows, headline_scores, interval_sentence, never_predicted
from lenet_jax.text import counted

if TYPE_CHECKING:
    from lenet_jax.models.architecture import Architecture
    from lenet_jax.results.comparison import Comparison

MAX_MATRIX_CLASSES = 30
MAX_HEADING_LENGTH = 5


def show_table(rows: Sequence[Sequence[str]], sides: str) -> None:
    """Print rows under the first, which is the header. `sides` has `<` or `>` for each column."""
    for header, *lines in aligned(rows, sides, _width(), out.encoding):
        say(header, style="bold")
        say("\n".join([*lines, ""]))


def show_architecture(architecture: "Architecture") -> None:
    """Print each layer with its output shape and its number of parameters."""
    from lenet_jax.results.layer_table import layer_table

    show_table(layer_table(architecture), "<<>>")


def show_scores(scores: Scores, matrix: np.ndarray, classes: Sequence[str], title: str) -> None:
    """Print the scores of one split and its confusion matrix, and warn of classes that are never predicted."""
    _heading(f"{title} ({counted(int(matrix.sum()), 'image')})")
    shares = [[name, f"{share:.2%}"] for name, share in headline_scores(scores, matrix).items()]
    say("\n".join([*aligned([*shares, ["Loss", f"{scores.loss:.4f}"]], "<>", None)[0], ""]))
    say(f"{interval_sentence(matrix)}\n")
    if len(classes) <= MAX_MATRIX_CLASSES:
        _show_matrix(matrix, classes)
    elif matrix.trace() < matrix.sum():
        _heading(f"Commonest confusions among {len(classes):,} classes")
        show_table(confusion_rows(matrix, classes), "<<>")
    if warning := never_predicted(matrix, classes):
        note(f"Warning: {warning}", style="yellow")


def show_comparison(comparison: "Comparison") -> None:
    """Print a ranked table for each test set, with its notes, then list the folders that were left out."""
    for heading, lines in comparison.paragraphs(_width(), out.encoding):
        if heading:
            say(heading, style="bold")
        if lines:
            say("\n".join([*lines, ""]))
    show_skipped(comparison.skipped)


def show_skipped(reasons: Sequence[str]) -> None:
    """List on standard error the folders that were left out."""
    for reason in reasons:
        note(shown(f"Left out: {reason}"), style="yellow")


def _width() -> int | None:
    """A pipe has no edge to wrap at."""
    return out.width if out.is_terminal else None


def _show_matrix(matrix: np.ndarray, classes: Sequence[str]) -> None:
    across = down = list(classes)
    if len(classes) > 4 and max(map(len, classes)) > MAX_HEADING_LENGTH:
        across = [f"({number})" for number in range(1, len(classes) + 1)]
        down = [f"{number} {name}" for number, name in zip(across, classes, strict=True)]
    _heading("Confusion matrix")
    rows = [[name, *map(str, counts)] for name, counts in zip(down, matrix.tolist(), strict=True)]
    show_table([["Actual \\ Predicted", *across], *rows], "<" + ">" * len(classes))


def _heading(text: str) -> None:
    say(shown(text, out.encoding), style="bold")
