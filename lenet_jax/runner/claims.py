"""What `reproduce` holds an experiment to, and its verdict."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from lenet_jax.config.compose.experiment import Expected, read_experiment
from lenet_jax.config.compose.request import Request, compose
from lenet_jax.config.run import Config
from lenet_jax.errors import UserError, located
from lenet_jax.progress import Track
from lenet_jax.results.settings import INERT_KEYS, flattened, identity
from lenet_jax.runner.plan import Planner
from lenet_jax.text import counted

FALLS_SHORT = "falls short"


@dataclass(frozen=True)
class Claim:
    """An experiment, ready to train. It is `altered` if overrides changed its recipe."""

    name: str
    request: Request
    expected: Expected
    altered: bool


def read_claim(name: str, seeds: int | None, overrides: list[str]) -> Claim:
    """The claim of the experiment with this name or path, over its own number of seeds unless one is given."""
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
    settings = flattened(config.model_dump())
    return identity({key: value for key, value in settings.items() if key not in ("seed", *INERT_KEYS)})


def check_data(claims: Sequence[Claim], track: Track) -> None:
    """Find a missing data set now, and not after the experiments before it have trained."""
    planner = Planner(track)
    for claim in claims:
        with located(claim.name):
            if planner.plan(claim.request.jobs[:1])[0].dataset.test is None:
                raise UserError("its figure is a test accuracy, but there are no test images. Set `data.test=auto`.")


def _reaches(accuracies: list[float], figure: float) -> bool:
    return round(statistics.mean(accuracies), 12) >= figure


def judged(claim: Claim, accuracies: list[float], diverged: int) -> str:
    """The verdict on the test accuracies of the seeds that finished."""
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
