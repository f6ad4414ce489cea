"""`resume FOLDER`: finish an interrupted run or sweep."""

import argparse
import time
from collections.abc import Sequence
from pathlib import Path

from lenet_jax.cli.display import Display
from lenet_jax.cli.summary import show_outcome
from lenet_jax.runner.launch import resume


def run(arguments: Sequence[str]) -> int:
    started = time.perf_counter()
    parser = argparse.ArgumentParser("lenet-jax resume", description="Finish an interrupted run or sweep.")
    parser.add_argument("folder", type=Path, help="the folder that the run or the sweep printed")
    parser.add_argument(
        "overrides",
        nargs="*",
        metavar="key=value",
        help="data.path=NEW if the data has moved; search.trials=N to extend a search",
    )
    options = parser.parse_args(arguments)
    outcome = resume(options.folder, options.overrides, Display())
    return show_outcome(outcome, time.perf_counter() - started)
