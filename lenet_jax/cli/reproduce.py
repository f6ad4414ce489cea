"""`reproduce [NAME ...]`: train experiments over several seeds, and hold each to its expected figure."""

import argparse
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from lenet_jax.cli import terminal
from lenet_jax.cli.display import Display
from lenet_jax.cli.tables import show_table
from lenet_jax.cli.terminal import note, say
from lenet_jax.compose.bundled import exists, options
from lenet_jax.compose.experiment import Expected, read_experiment
from lenet_jax.compose.request import Request, compose
from lenet_jax.config.run import Config
from lenet_jax.errors import UserError, located
from lenet_jax.runner.launch import launch
from lenet_jax.runner.plan import Planner
from lenet_jax.text import command
from lenet_jax.wording import counted

MNIST_TUTORIALS = ("dl4j_lenet", "dl4j_mlp1000", "dl4j_mlp100", "keras_lenet5")
FALLS_SHORT = "falls short"
HEADER = ("Experiment", "Published", "Expected", "Ours", "Seeds", "Time", "Verdict")


@dataclass(frozen=True)
class Claim:
    """An experiment, ready to train. It is `altered` if overrides changed its recipe."""

    name: str
    request: Request
    expected: Expected
    altered: bool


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
    given = parser.parse_intermixed_args(arguments)
    if given.seeds is not None and given.seeds < 1:
        raise UserError(f"--seeds: found {given.seeds}. Expected a whole number of at least 1.")
    words = [word.removeprefix("experiment=") for word in given.words]
    overrides = [word for word in words if ("=" in word or word.startswith("~")) and not _is_file(word)]
    names = list(dict.fromkeys(word for word in words if word not in overrides)) or MNIST_TUTORIALS
    claims = [_claim(name, given.seeds, overrides) for name in names]
    _check_data(claims)

    rows, folders, stopped, passed = [], [], False, True
    for claim in claims:
        request = claim.request
        if request.folder and len(claims) > 1:
            request = replace(request, folder=request.folder / Path(claim.name).stem)
        note(f"Training {claim.name} with {counted(len(request.jobs), 'seed')}")
        started = time.perf_counter()
        outcome = launch(request, Display(brief=True))
        folders.append(f"{claim.name}: {outcome.folder}")
        if stopped := outcome.stopped:
            note(f"Saved and stopped. To finish these runs: {command('resume', outcome.folder)}")
            break
        finished = (metrics for run in outcome.runs if (metrics := run.read_metrics()).status == "finished")
        accuracies = [metrics.test.accuracy for metrics in finished if metrics.test]
        verdict = _verdict(claim, accuracies, outcome.statuses.count("diverged"))
        passed &= not verdict.startswith(FALLS_SHORT)
        rows.append(_row(claim, accuracies, time.perf_counter() - started, verdict))
    if rows:
        show_table([HEADER, *rows], "<>>>>><")
        say("Ours is the mean test accuracy and its standard deviation. Time is for all seeds together.")
    for claim in claims[: len(rows)]:
        if (published := claim.request.published) and published.note:
            say(f"{claim.name}: {published.note}")
    say("\n  ".join(["Folders:", *folders]))
    return 130 if stopped else int(not passed)


def _is_file(word: str) -> bool:
    return word.endswith((".yaml", ".yml")) and (exists(word) or "=" not in word)


def _claim(name: str, seeds: int | None, overrides: list[str]) -> Claim:
    experiment = read_experiment(name)
    figures = experiment.figures
    if not (figures and figures.expected):
        raise UserError(f"{name}: states no figure to reach. Add a line such as `expected: {{accuracy: 0.98}}`.")
    if seeds and any(word.lstrip("+").startswith("seed=") for word in overrides):
        raise UserError("--seeds: has no effect beside `seed=`. Keep one of them.")
    first = experiment.values.get("seed", 0)
    first = first if isinstance(first, int) else 0
    plain = [f"experiment={name}", "--multirun", f"seed=range({first},{first + (seeds or figures.expected.seeds)})"]
    request = compose([*plain, *overrides])
    recipes = {_recipe(job) for job in request.jobs}
    if len(recipes) > 1 or request.search:
        raise UserError(f"{name}: is a sweep, so it has no one figure to check. Give each swept key one value.")
    return Claim(name, request, figures.expected, bool(overrides) and recipes != _own_recipes(plain, request.jobs[0]))


def _own_recipes(plain: list[str], job: Config) -> set[str]:
    # An experiment on the user's data may leave its path to the command line, and not compose without one.
    path = [f"data.path={job.data.path}"] if job.data.path else []
    return {_recipe(own) for own in compose([*plain, *path]).jobs}


def _recipe(config: Config) -> str:
    """A config without its seed, and without what says only where it runs and what it records."""
    records = {"log_every", "checkpoint_seconds", "tensorboard", "deterministic"}
    return config.model_dump_json(exclude={"seed": True, "device": True, "devices": True, "train": records})


def _check_data(claims: Sequence[Claim]) -> None:
    """Find a missing data set now, and not after the experiments before it have trained."""
    planner = Planner(terminal.track)
    for claim in claims:
        with located(claim.name):
            if planner.plan(claim.request.jobs[:1])[0].dataset.test is None:
                raise UserError("its figure is a test accuracy, but there are no test images. Set `data.test=auto`.")


def _reaches(accuracies: list[float], figure: float) -> bool:
    return round(statistics.mean(accuracies), 12) >= figure


def _verdict(claim: Claim, accuracies: list[float], diverged: int) -> str:
    published = claim.request.published
    excused = diverged if claim.expected.unstable and diverged < len(accuracies) else 0
    if missing := len(claim.request.jobs) - len(accuracies) - excused:
        return f"{FALLS_SHORT}: {counted(missing, 'seed')} did not finish"
    reached = _reaches(accuracies, claim.expected.accuracy)
    verdict = "as expected" if reached else FALLS_SHORT
    if published and not published.reproducible:
        verdict += "; the published figure is not reproducible"
    elif claim.altered:
        verdict += ", with an altered recipe"
    elif published and reached and _reaches(accuracies, published.accuracy):
        verdict = "reproduced"
    return verdict + f"; {counted(excused, 'more seed')} diverged" * bool(excused)


def _row(claim: Claim, accuracies: list[float], seconds: float, verdict: str) -> list[str]:
    published = claim.request.published
    ours = f"{statistics.mean(accuracies):.2%}" if accuracies else "-"
    spread = f" ± {100 * statistics.stdev(accuracies):.2f}" if len(accuracies) > 1 else ""
    return [
        claim.name,
        f"{published.accuracy:.2%}" if published else "-",
        f"{claim.expected.accuracy:.2%}",
        ours + spread,
        str(len(accuracies)),
        f"{seconds:,.0f} s",
        verdict,
    ]
