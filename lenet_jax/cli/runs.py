"""`runs`: list the runs found under some folders."""

import argparse
import json
from collections.abc import Sequence

from lenet_jax.cli.filters import add_filters
from lenet_jax.cli.tables import show_skipped, show_table
from lenet_jax.cli.terminal import note
from lenet_jax.results.catalog import list_runs
from lenet_jax.results.columns import text_rows
from lenet_jax.results.filters import Filter
from lenet_jax.results.listing import run_columns


def run(arguments: Sequence[str]) -> int:
    """Print a line for each run, with the latest last."""
    parser = argparse.ArgumentParser(prog="lenet-jax runs", description="List runs, with the latest last.")
    add_filters(parser)
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    options = parser.parse_intermixed_args(arguments)

    runs, skipped = list_runs(options.folders, Filter.parse(options.where, options.tag, options.last))
    runs.sort(key=lambda run: run.started)
    if options.json:
        print(json.dumps([run.to_json() for run in runs], indent=2))
    elif runs:
        show_table(*text_rows(run_columns(runs)))
    show_skipped(skipped)
    if not runs and (options.where or options.tag):
        note("No run matches. Without `--where` and `--tag`, all are listed.")
    return 0
