"""What `reproduce` holds an experiment to, and its verdict."""

import hashlib
import statistics
from dataclasses import dataclass
from pathlib import Path

from lenet_jax.config.compose.experiment import Expected
from lenet_jax.config.compose.request import Request
from lenet_jax.config.data import DataSpec
from lenet_jax.config.run import Config
from lenet_jax.data.files.named import NAMED, is_downloaded
from lenet_jax.errors import UserError, located
from lenet_jax.results.settings import INERT_KEYS, flattened, identity
from lenet_jax.runner.plan import Planner
from lenet_jax.runner.starting_point import requested
from lenet_jax.text import counted

FALLS_SHORT = "falls short"


@dataclass(frozen=True)
class Reproduction:
    """An experiment, ready to train. It is `altered` if the command line changed its recipe or its data."""

    name: str
    request: Request
    expected: Expected
    altered: bool


def prepare(name: str, own: list[str], overrides: list[str], seeds: int | None, planner: Planner) -> Reproduction:
    """Check the experiment that the arguments `own` name, and its data, before any experiment trains."""
    own = [*own, "--multirun"]
    request = requested([*own, *overrides], planner)
    if not (expected := request.expected):
        raise UserError(f"{name}: states no figure to reach. Add a line such as `expected: {{accuracy: 0.98}}`.")
    if not any(word.lstrip("+").startswith("seed=") for word in overrides):
        first = request.jobs[0].seed
        request = requested([*own, *overrides, f"seed=range({first},{first + (seeds or expected.seeds)})"], planner)
    elif seeds:
        raise UserError("--seeds: has no effect beside `seed=`. Keep one of them.")
    if len({_recipe(job) for job in request.jobs}) > 1 or request.search:
        raise UserError(f"{name}: is a sweep, so it has no one figure to check. Give each swept key one value.")
    with located(name):
        if planner.plan(request.jobs[:1])[0].dataset.test is None:
            raise UserError("its figure is a test accuracy, but there are no test images. Set `data.test=auto`.")
    return Reproduction(name, request, expected, bool(overrides) and _is_altered(own, request.jobs[0], planner))


def _is_altered(own: list[str], job: Config, planner: Planner) -> bool:
    try:
        originals = requested(own, planner).jobs
    except UserError:  # An experiment on the user's data may leave its path to the command line.
        originals = requested([*own, f"data.path={job.data.path}"], planner).jobs
    return {_recipe(original) for original in originals} != {_recipe(job)} or not _same_data(originals[0], job, planner)


def _same_data(original: Config, job: Config, planner: Planner) -> bool:
    """Whether the job's path holds the original's files or, where those are at hand, the same images."""
    if original.data.path == job.data.path or (original.data.path is None and _has_published_files(job.data)):
        return True
    if not (Path(original.data.path).exists() if original.data.path else is_downloaded(original.data.name)):
        return False
    splits = (planner.plan([config])[0].dataset.splits.values() for config in (original, job))
    return len({tuple(split and split.fingerprint for split in three) for three in splits}) == 1


def _has_published_files(data: DataSpec) -> bool:
    path, published = Path(data.path or ""), NAMED[data.name].files
    files = [path] if path.is_file() else [path / name for name in published if (path / name).is_file()]
    return bool(files) and {_sha256(file) for file in files} == set(published.values())


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _recipe(config: Config) -> str:
    """A config without its seed and its data's path, and without what says only where it runs and what it records."""
    settings = flattened(config.model_dump())
    return identity({key: value for key, value in settings.items() if key not in ("seed", "data.path", *INERT_KEYS)})


def _reaches(accuracies: list[float], figure: float) -> bool:
    return round(statistics.mean(accuracies), 12) >= figure


def judged(reproduction: Reproduction, accuracies: list[float], diverged: int) -> str:
    """The verdict on the test accuracies of the seeds that finished."""
    published = reproduction.request.published
    excused = diverged if reproduction.expected.unstable and diverged < len(accuracies) else 0
    if missing := len(reproduction.request.jobs) - len(accuracies) - excused:
        return f"{FALLS_SHORT}: {counted(missing, 'seed')} did not finish"
    reached = _reaches(accuracies, reproduction.expected.accuracy)
    verdict = "as expected" if reached else FALLS_SHORT
    if published and not published.reproducible:
        verdict += "; the published figure is not reproducible"
    elif reproduction.altered:
        verdict += ", with an altered recipe"
    elif published and reached and _reaches(accuracies, published.accuracy):
        verdict = "reproduced"
    return verdict + f"; {counted(excused, 'more seed')} diverged" * bool(excused)
