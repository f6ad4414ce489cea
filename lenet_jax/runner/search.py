"""A search: a sweep whose jobs are chosen a population at a time, by their validation accuracy.

Its whole state is `search.json` and the run folders beside it, so it can be continued from those alone.
"""

import itertools
import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from lenet_jax.config.compose.grid import Point
from lenet_jax.config.compose.search import Search
from lenet_jax.config.migration import migrated_search
from lenet_jax.config.run import Config
from lenet_jax.errors import UserError
from lenet_jax.files import write_whole
from lenet_jax.results.folder import SEARCH, RunFolder, job_folder
from lenet_jax.results.metrics import Metrics
from lenet_jax.results.stored import FORMAT_VERSION, check_version, reading
from lenet_jax.runner.pruning import FIRST_REHEARSAL, promote_the_best, promotions_are_due
from lenet_jax.runner.session import OVER, Session
from lenet_jax.runner.trials import import_optuna, promising_points, random_points
from lenet_jax.training.job import Job


def check_search(search: Search, jobs: Sequence[Job]) -> None:
    """Refuse a search that could not go on after its first population."""
    if any(job.dataset.validation is None for job in jobs):
        raise UserError("data.validation: a search ranks on validation images, and there are none. Set it to 0.15.")
    if search.settings.method == "bayesian":
        import_optuna()


def read_search(folder: Path) -> Search | None:
    """The search that a sweep's folder holds, if any."""
    if not (folder / SEARCH).exists():
        return None
    with reading(folder / SEARCH, AttributeError, StopIteration):
        data = json.loads((folder / SEARCH).read_bytes())
        check_version(folder / SEARCH, data["format_version"])
        search = Search.from_data(migrated_search(data))
        for point in search.points:
            search.grid.config(point)
        return search


def run_search(search: Search, session: Session) -> None:
    """Finish the trials that are already drawn, then draw and train more until there are enough."""
    _write(search, session.folder)
    runs = [RunFolder(job_folder(session.folder, number)) for number in range(len(search.points))]
    for number, point in enumerate(search.points):
        if not runs[number].has_metrics():  # The search was killed between drawing this trial and making its folder.
            session.create([_job(search, search.grid.config(point), session)], number)
    session.finish(session.unfinished(runs))
    results = [run.read_metrics() for run in runs]
    seen = set(map(search.grid.config, search.points))
    latest = results
    while len(results) < search.settings.trials and _may_go_on(latest):
        population = _draw(search, results, seen, session)
        if not population:
            session.observer.note(f"The search has run out of new settings, after {len(results):,} trials.")
            break
        points, jobs = zip(*population, strict=True)
        search = replace(search, points=search.points + points)
        _write(search, session.folder)
        best = max(filter(None, map(_score, results)), default=None)
        kind = "rehearsed" if search.settings.prune else "validation"
        session.observer.note(
            f"Trials {len(results) + 1:,} to {len(search.points):,} of {search.settings.trials:,}"
            + (f". Best {kind} accuracy so far: {best:.2%}" if best else "")
        )
        latest = [run.read_metrics() for run in session.train(jobs, len(results))]
        results = results + latest
    if search.settings.prune and _may_go_on(latest):
        promote_the_best([RunFolder(job_folder(session.folder, number)) for number in range(len(results))], session)


def is_over(search: Search, runs: Sequence[RunFolder]) -> bool:
    """Whether nothing is left to do, once the trials that are under way have ended."""
    return len(search.points) >= search.settings.trials and not (search.settings.prune and promotions_are_due(runs))


def _job(search: Search, config: Config, session: Session) -> Job:
    return replace(session.planner.plan([config])[0], rehearsal=FIRST_REHEARSAL if search.settings.prune else None)


def _may_go_on(population: Sequence[Metrics]) -> bool:
    """Not after an interruption, nor after a population that failed whole, as the next one would."""
    statuses = {metrics.status for metrics in population}
    return statuses <= {*OVER, "failed"} and statuses != {"failed"}


def _score(metrics: Metrics) -> float | None:
    """Divergence is the worst result that settings can have. A failure says nothing about them."""
    if metrics.status not in OVER:
        return None
    return metrics.validation.accuracy if metrics.validation else 0.0


def _draw(search: Search, results: Sequence[Metrics], seen: set[Config], session: Session) -> list[tuple[Point, Job]]:
    first = len(search.points)
    count = min(search.settings.population, search.settings.trials - first)
    bayesian = search.settings.method == "bayesian"
    proposed = promising_points(search, list(map(_score, results)), count) if bayesian else []
    population = []
    for place in range(count):
        candidates = itertools.chain(proposed[place : place + 1], random_points(search, first + place))
        if not (trial := _first_new(search, candidates, seen, session)):
            break
        population.append(trial)
    return population


def _first_new(
    search: Search, candidates: Iterable[Point], seen: set[Config], session: Session
) -> tuple[Point, Job] | None:
    """The first candidate that has not been tried, and whose values fit together."""
    for point in candidates:
        try:
            if (config := search.grid.config(point)) not in seen:
                seen.add(config)
                return point, _job(search, config, session)
        except UserError as error:
            session.observer.note(f"Skipped {' '.join(f'{key}={value}' for key, value in point.items())}: {error}")
    return None


def _write(search: Search, folder: Path) -> None:
    write_whole(folder / SEARCH, json.dumps({"format_version": FORMAT_VERSION, **search.as_data()}, indent=1) + "\n")
