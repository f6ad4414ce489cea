"""The runs under some folders, with what it takes to list them and to choose among them."""

import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from lenet_jax.errors import UserError, suggest
from lenet_jax.files import PathLike, expanded
from lenet_jax.results.filters import Filter
from lenet_jax.results.folder import CONFIG, LOG, METRICS, OUTPUTS, RunFolder, find_runs
from lenet_jax.results.metrics import Metrics
from lenet_jax.results.plugin_copies import code_digest
from lenet_jax.results.predictions import SCORED_SPLITS
from lenet_jax.results.settings import Settings, flattened, identity, short_key
from lenet_jax.results.stored import reading


@dataclass(frozen=True, eq=False)
class ListedRun:
    """A run of any status, read as plain data."""

    folder: RunFolder
    settings: Settings
    metrics: Metrics

    @property
    def name(self) -> str | None:
        return self.settings["run.name"]

    @property
    def tags(self) -> list[str]:
        return self.settings["run.tags"]

    @property
    def seed(self) -> int:
        return self.settings["seed"]

    @property
    def fold(self) -> int:
        return self.settings["data.fold"]

    @property
    def source(self) -> str:
        """The data's path, or else its name."""
        return str(self.settings.get("data.path") or self.settings["data.name"])

    @cached_property
    def started(self) -> datetime:
        """The first time in its log, which survives copying. A job that still waits has only its config's."""
        with contextlib.suppress(OSError, ValueError), (self.folder.path / LOG).open("rb") as log:
            return datetime.fromisoformat(log.read(len("2027-01-02 10:15:00")).decode()).replace(tzinfo=None)
        return datetime.fromtimestamp(int((self.folder.path / CONFIG).stat().st_mtime))

    def value(self, key: str) -> Any:
        """A setting, the option of a config group, or `status`. None if the run has no such key."""
        return self.metrics.status if key == "status" else self.settings.get(key, self.settings.get(f"{key}.name"))

    def to_json(self) -> dict[str, Any]:
        """One item of `runs --json`."""
        scores = {split: getattr(self.metrics, split) for split in SCORED_SPLITS}
        return {
            "date": self.started.isoformat(),
            "name": self.name,
            "tags": self.tags,
            "notes": self.settings["run.notes"],
            "data": self.source,
            "model": self.settings["model.name"],
            "seed": self.seed,
            "status": self.metrics.status,
            **{split: found and found.accuracy for split, found in scores.items()},
            "folder": str(self.folder.path),
        }


def list_runs(paths: Sequence[PathLike], wanted: Filter) -> tuple[list[ListedRun], list[str]]:
    """The wanted runs at or under the paths, in the order found, and why any folder could not be read."""
    roots = [expanded(path) for path in paths] or [OUTPUTS]
    for root in roots:
        if not root.is_dir():
            raise UserError(f"{root}: there is no such folder. Name folders that hold runs.")
    found = {root: find_runs(root) for root in roots}
    skipped = [f"{root}: there is no run in this folder." for root, folders in found.items() if not folders]
    runs = []
    for folder in {folder.path.resolve(): folder for folders in found.values() for folder in folders}.values():
        try:
            runs.append(read_listed(folder))
        except UserError as error:
            skipped.append(str(error))
    return _chosen(runs, wanted), skipped


def read_listed(folder: RunFolder) -> ListedRun:
    """Read a run, or raise a `UserError` that says why it is none."""
    path = folder.path
    if not folder.has_metrics():
        raise UserError(f"{path}: there is no {METRICS}. The folder is not a lenet_jax run, or its run never started.")
    metrics = folder.read_metrics()
    with reading(path / CONFIG, AttributeError):
        stored = folder.read_settings()
        settings = flattened(stored | {"run": _labels(stored.get("run") or {})})
        identity(settings)  # Fails on values that no config holds, such as dates.
        if [type(settings[key]) for key in ("seed", "data.fold", "data.name", "model.name")] != [int, int, str, str]:
            raise ValueError("a seed, a fold or a name has the wrong type")
    if code := code_digest(path):  # One config with edited plug-ins is another experiment.
        settings["plugins"] = f"code-{code}"
    return ListedRun(folder, settings, metrics)


def check_key(option: str, key: str, runs: Iterable[ListedRun]) -> None:
    """Refuse a key that no run has, which would otherwise just match nothing."""
    known = {name for run in runs for name in run.settings}
    if known and known.isdisjoint((key, f"{key}.name")) and key != "status":
        ending = sorted(name for name in known if name.endswith(f".{key}") and not name.startswith("model.layers"))
        names = sorted({"status", *(short_key(name) for name in known if name.count(".") < 2)})
        meant = "run.name" if key == "name" else next(iter(ending), key)
        raise UserError(f"{option} {key}: no run has this key. {suggest(meant, [*names, 'run.name'])}")


def _labels(section: dict[str, Any]) -> dict[str, Any]:
    """The `run` section as text. People edit it by hand, and YAML reads `2027` or `2027-01-02` as something else."""
    tags = section.get("tags")
    texts = {key: None if section.get(key) is None else str(section[key]) for key in ("name", "notes")}
    return texts | {"tags": [str(tag) for tag in (tags if isinstance(tags, list) else [tags]) if tag is not None]}


def _chosen(runs: list[ListedRun], wanted: Filter) -> list[ListedRun]:
    for condition in wanted.conditions:
        check_key("--where", condition.key, runs)
    tags = set(map(str.casefold, wanted.tags))
    runs = [
        run
        for run in runs
        if tags <= set(map(str.casefold, run.tags))
        and all(each.holds(run.value(each.key)) for each in wanted.conditions)
    ]
    latest = set(sorted(runs, key=lambda run: run.started)[-wanted.last :] if wanted.last else runs)
    return [run for run in runs if run in latest]
