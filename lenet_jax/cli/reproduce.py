"""`reproduce [NAME ...]`: train experiments over several seeds, and hold each to its expected figure."""

import argparse
import statistics
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from lenet_jax.cli.display import Display
from lenet_jax.cli.tables import show_table
from lenet_jax.cli.terminal import note, say, track
from lenet_jax.config.compose.options import exists, options
from lenet_jax.errors import UserError
from lenet_jax.runner.launch import launch
from lenet_jax.runner.plan import Planner
from lenet_jax.runner.reproduce import FALLS_SHORT, Reproduction, judged, prepare
from lenet_jax.text import command, counted

MNIST_TUTORIALS = ("dl4j_lenet", "dl4j_mlp1000", "dl4j_mlp100", "keras_lenet5")
HEADER = ("Experiment", "Published", "Expected", "Ours", "Seeds", "Time", "Verdict")


def run(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        "lenet-jax reproduce",
        description="Train experiments over several seeds, and hold each mean test accuracy to its expected figure.",
        epilog=f"Experiments: {', '.join(options('experiment'))}. With no name, the MNIST tutorials run.",
    )
    parser.add_argument("words", nargs="*", metavar="NAME|key=value", help="an experiment or its file; an override")
    parser.add_argument(
        "--seeds",
        type=int,
        metavar="N",
        help="use N seeds, counted from the experiment's own (default: as the experiment says)",
    )
    parser.add_argument("--config-dir", "-cd", metavar="DIR", help="a folder of your own experiments and options")
    parser.add_argument("--config-name", "-cn", metavar="NAME", help="a config in it; with no experiment, that is run")
    given = parser.parse_intermixed_args(arguments)
    if given.seeds is not None and given.seeds < 1:
        raise UserError(f"--seeds: found {given.seeds}. Expected a whole number of at least 1.")
    words = [word.removeprefix("experiment=") for word in given.words]
    overrides = [word for word in words if ("=" in word or word.startswith("~")) and not _is_file(word)]
    flags = {"--config-dir": given.config_dir, "--config-name": given.config_name}
    own = [f"{flag}={value}" for flag, value in flags.items() if value]
    names = [word for word in words if word not in overrides] or (() if given.config_name else MNIST_TUTORIALS)
    experiments = {name: [f"experiment={name}", *own] for name in names} or {given.config_name: own}
    planner = Planner(track)
    reproductions = [prepare(name, named, overrides, given.seeds, planner) for name, named in experiments.items()]
    del planner  # It holds every data set.

    rows, folders, stopped, passed = [], [], False, True
    for reproduction in reproductions:
        request = reproduction.request
        if request.folder and len(reproductions) > 1:
            request = replace(request, folder=request.folder / Path(reproduction.name).stem)
        note(f"Training {reproduction.name} with {counted(len(request.jobs), 'seed')}")
        started = time.perf_counter()
        outcome = launch(request, Display(brief=True))
        folders.append(f"{reproduction.name}: {outcome.folder}")
        if stopped := outcome.stopped:
            note(f"Saved and stopped. To finish these runs: {command('resume', outcome.folder)}")
            break
        finished = (metrics for run in outcome.runs if (metrics := run.read_metrics()).status == "finished")
        accuracies = [metrics.test.accuracy for metrics in finished if metrics.test]
        verdict = judged(reproduction, accuracies, outcome.statuses.count("diverged"))
        passed &= not verdict.startswith(FALLS_SHORT)
        rows.append(_row(reproduction, accuracies, time.perf_counter() - started, verdict))
    if rows:
        show_table([HEADER, *rows], "<>>>>><")
        say("Ours is the mean test accuracy and its standard deviation. Time is for all seeds together.")
    for reproduction in reproductions[: len(rows)]:
        if (published := reproduction.request.published) and published.note:
            say(f"{reproduction.name}: {published.note}")
    say("\n  ".join(["Folders:", *folders]))
    return 130 if stopped else int(not passed)


def _is_file(word: str) -> bool:
    return word.endswith((".yaml", ".yml")) and (exists(word) or "=" not in word)


def _row(reproduction: Reproduction, accuracies: list[float], seconds: float, verdict: str) -> list[str]:
    published = reproduction.request.published
    ours = f"{statistics.mean(accuracies):.2%}" if accuracies else "-"
    spread = f" ± {100 * statistics.stdev(accuracies):.2f}" if len(accuracies) > 1 else ""
    return [
        reproduction.name,
        f"{published.accuracy:.2%}" if published else "-",
        f"{reproduction.expected.accuracy:.2%}",
        ours + spread,
        str(len(accuracies)),
        f"{seconds:,.0f} s",
        verdict,
    ]
