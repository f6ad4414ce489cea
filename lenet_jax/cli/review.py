"""`review RUN`: rank a run's labelled images by how doubtful their labels are."""

import argparse
import json
from collections.abc import Sequence

from lenet_jax.cli.answers import is_earlier_table
from lenet_jax.cli.tables import show_table
from lenet_jax.cli.terminal import note, say, track
from lenet_jax.errors import UserError
from lenet_jax.files import expanded, write_whole, writing
from lenet_jax.results.folder import REVIEW, RunFolder
from lenet_jax.text import counted, csv_text

LISTED = 10


def run(arguments: Sequence[str]) -> int:
    description = "Find doubtful labels, near copies and outliers in a run's data. It changes none of your files."
    parser = argparse.ArgumentParser(prog="lenet-jax review", description=description)
    parser.add_argument("run", type=expanded, metavar="RUN", help="a finished run's folder")
    parser.add_argument("moved", nargs="?", metavar="data.path=NEW", help="where the data is now, if it has moved")
    parser.add_argument("--json", action="store_true", help="print every image as JSON, the most doubtful first")
    parser.add_argument("--csv", type=expanded, metavar="FILE", help="write them as a table")
    options = parser.parse_intermixed_args(arguments)

    from lenet_jax.results.model_file import read_model
    from lenet_jax.runner.plan import Planner
    from lenet_jax.understanding.review import Doubt, review

    if options.moved and not options.moved.startswith("data.path="):
        raise UserError(f"found `{options.moved}`. A review takes the run's own settings, and only `data.path=NEW`.")
    if not (folder := RunFolder(options.run.absolute())).has_metrics():
        read_model(options.run)  # It says what else the path is.
        raise UserError(f"{options.run}: this is a model alone, with no record of its data. Give its run folder.")
    if options.csv:
        with writing(options.csv):
            if options.csv.exists() and not is_earlier_table(options.csv, Doubt._fields):
                raise UserError(f"{options.csv}: this exists, and is not the table of a review. Choose another name.")
            options.csv.parent.mkdir(parents=True, exist_ok=True)
    moved = options.moved and str(expanded(options.moved.partition("=")[2]).absolute())
    doubts = review(folder, Planner(track, data_path=moved, note=note))

    if options.csv:
        with writing(options.csv):
            write_whole(options.csv, csv_text([Doubt._fields, *doubts]))
        note(f"Wrote {options.csv}")
    if options.json:
        print("[\n" + ",\n".join(f"  {json.dumps(doubt._asdict())}" for doubt in doubts) + "\n]")
    else:
        disputed = [[*doubt[:3], f"{doubt.score:.2%}"] for doubt in doubts if doubt.suggested != doubt.label]
        if disputed:
            show_table([["Image", "Label", "Suggested", "Doubt"], *disputed[:LISTED]], "<<<>")
        say(f"Models that did not train on them disagree with {len(disputed):,} of {counted(len(doubts), 'label')}.")
    (note if options.json else say)(f"Page: {folder.path / REVIEW}")
    return 0
