"""The table of `runs`: a line for each."""

from collections.abc import Sequence
from pathlib import PurePath

from lenet_jax.results.catalog import ListedRun
from lenet_jax.results.columns import Cell, Column, numbered
from lenet_jax.results.predictions import SCORED_SPLITS

MAX_NOTE_LENGTH = 60


def run_columns(runs: Sequence[ListedRun]) -> list[Column]:
    """Columns that would be empty are left out."""
    columns = [
        Column("Date", [Cell(f"{run.started:%Y-%m-%d %H:%M}") for run in runs]),
        Column("Name", [Cell(run.name or "") for run in runs], "setting"),
        Column("Tags", [Cell(", ".join(run.tags)) for run in runs]),
        Column("Data", [Cell(PurePath(run.source).name) for run in runs]),
        Column("Model", [Cell(run.settings["model.name"]) for run in runs]),
        Column("Seed", numbered(run.seed for run in runs), side=">"),
        Column("Status", [Cell(run.metrics.status) for run in runs], "verdict"),
        *(Column(split.capitalize(), [_score(run, split) for run in runs], "score", ">") for split in SCORED_SPLITS),
        Column("Folder", [Cell.of_folders([run.folder.path]) for run in runs], "folders"),
        Column("Notes", [Cell(_shortened(run.settings["run.notes"] or "")) for run in runs]),
    ]
    return [column for column in columns if not column.empty]


def _score(run: ListedRun, split: str) -> Cell:
    scores = getattr(run.metrics, split)
    return Cell(f"{scores.accuracy:.2%}", scores.accuracy) if scores else Cell("-")


def _shortened(notes: str) -> str:
    line = " ".join(notes.split())
    return line if len(line) <= MAX_NOTE_LENGTH else line[: MAX_NOTE_LENGTH - 3] + "..."
