"""The draft that a job starts from: Hydra's defaults for a choice of groups, under the user's files."""

from pathlib import Path
from typing import Any

from lenet_jax.config.compose.draft import Draft
from lenet_jax.config.compose.experiment import Experiment
from lenet_jax.config.compose.options import GROUPS, default_files, options
from lenet_jax.config.validation import shown
from lenet_jax.config.yaml_file import read_yaml
from lenet_jax.errors import UserError, located, suggest

LISTS = {"model": "layers", "augment": "operations"}
"""The groups whose options are lists that a user may write. Their `name` is only a label."""


def starting_draft(experiment: Experiment, chosen: dict[str, Path], dropped: set[str]) -> Draft:
    """Compose the `chosen` groups, and the experiment's for the rest. Its values for `dropped` groups are left out."""
    bundled: dict[str, str] = {}
    layers: list[tuple[dict[str, Any], Path]] = []
    values = {key: value for key, value in experiment.values.items() if key not in dropped}
    for group in GROUPS[:-1]:
        path = chosen.get(group) or experiment.choices.get(group)
        sections = [(read_section(group, path), path)] if path and not is_bundled(group, path) else []
        if path and not sections:
            bundled[group] = path.stem
        if isinstance(values.get(group), dict):
            sections.append((values.pop(group), experiment.path))
        for section, file in sections:
            with located(file):
                layers.append(({group: _named(group, section, file, bundled)}, file))
    draft = Draft()
    for key, file in default_files(bundled):
        data = {name: value for name, value in read_yaml(file).items() if name != "defaults"}
        draft.merge({key: {"name": file.stem, **data}} if key else data, str(file))
    for data, file in (*layers, (values, experiment.path)):
        draft.merge(data, str(file))
    return draft


def is_bundled(group: str, path: Path) -> bool:
    """Whether a file is one of the group's own options."""
    return options(group).get(path.stem) == path


def read_section(group: str, path: Path) -> dict[str, Any]:
    """A user's file for one group. It holds the group's keys, bare or under the group's name as a run's config does."""
    data = read_yaml(path)
    return data[group] if isinstance(data.get(group), dict) else data


def _named(group: str, section: dict[str, Any], file: Path, bundled: dict[str, str]) -> dict[str, Any]:
    """Let a section's `name` choose the option that it builds on, or name a list after its file."""
    name = section.get("name")
    if name is None:
        return {**section, "name": file.stem} if LISTS.get(group) in section else section
    if isinstance(name, str) and name in options(group):
        if bundled.setdefault(group, name) != name:
            raise UserError(f"{group}.name: found `{name}`, but `{bundled[group]}` is chosen too. Keep one of them.")
    elif group not in LISTS or (LISTS[group] not in section and group not in bundled):
        raise UserError(f"{group}.name: unknown option {shown(name)}. {suggest(name, options(group))}")
    return section
