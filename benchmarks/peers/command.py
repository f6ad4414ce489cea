"""The command line that the peers share. Every result is one line of JSON on standard output."""

import argparse
import json
import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import numpy as np

from benchmarks.peers.recipe import Data, Recipe, read_config


class Trainer(Protocol):
    """A network and its optimizer, built and compiled once for any number of runs."""

    parameters: int

    def warm_up(self) -> None:
        """Compile, so that `fit` times steps alone."""

    def fit(self, seed: int, limit: float) -> tuple[int, float]:
        """Train from new weights, giving up after `limit` seconds. Returns the steps done and their seconds."""

    def accuracy(self) -> float:
        """The accuracy on the test images."""


def read_arrays(path: Path) -> Data:
    with np.load(path) as arrays:
        return Data(**arrays)


def main(build: Callable[[Recipe, str], Trainer], read: Callable[[Path], Data] = read_arrays) -> None:
    parser = argparse.ArgumentParser(description="Repeats runs of lenet_jax, which may differ only in their seeds.")
    parser.add_argument("runs", nargs="*", type=Path, help="run folders; with none, serves requests on standard input")
    parser.add_argument("--data", type=Path)
    parser.add_argument("--mode")
    parser.add_argument("--compile-only", action="store_true", help="fill the compilation cache, and stop")
    options = parser.parse_args()
    if not options.runs:
        _serve(build, read)
        return
    configs = [read_config(run) for run in options.runs]
    trainer = build(Recipe(configs[0], read(options.data)), options.mode)
    if options.compile_only:
        trainer.warm_up()
        return
    for config in configs:
        steps, _ = trainer.fit(config["seed"], math.inf)
        print(json.dumps({"steps": steps, "parameters": trainer.parameters, "accuracy": trainer.accuracy()}))


def _serve(build: Callable[[Recipe, str], Trainer], read: Callable[[Path], Data]) -> None:
    """Time the steps of one run for each request, keeping the trainers of the latest config."""
    answers, sys.stdout = sys.stdout, sys.stderr
    recipe, trainers = None, {}
    for request in map(json.loads, sys.stdin):
        config, mode = read_config(Path(request["run"])), request["mode"]
        if recipe is None or config != recipe.config:
            recipe, trainers = Recipe(config, read(Path(request["data"]))), {}
        if mode not in trainers:
            trainers[mode] = build(recipe, mode)
            trainers[mode].warm_up()
        trainer = trainers[mode]
        done, seconds = trainer.fit(config["seed"], request["limit"] * recipe.steps)
        accuracy = trainer.accuracy() if done == recipe.steps else None
        answer = {"steps": recipe.steps, "parameters": trainer.parameters, "accuracy": accuracy}
        print(json.dumps({**answer, "step_seconds": seconds / done}), file=answers, flush=True)
