"""Bringing a config that format version 1 stored up to date, so that it means what it meant."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from lenet_jax.config.compose.options import GROUPS

# Version 1 wrote every key of `data`, as no one would by hand, and had no `group`.
_WRITTEN = {"name", "path", "size", "fit", "channels", "normalize", "class_weights", "skip_unreadable", "label_column"}
_OF_ANY_DEPTH = ("folder", "csv", "idx", "npz", "arrays")


def migrated(settings: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The values of a `config.yaml` in `folder`, with what version 1 left unsaid, if it wrote them."""
    data = settings.get("data")
    if not isinstance(data, dict) or "group" in data or not data.keys() >= _WRITTEN:
        return settings
    resolved = {key: value for key, value in _resolved_by_model(folder).items() if data[key] == "auto"}
    said = {key: value for key, value in data.items() if value is not None or key not in _unsaid(data["name"])}
    model = {"model": _with_layer_keys(settings["model"])} if "model" in settings else {}
    return settings | model | {"data": _unsaid(data["name"]) | said | resolved}


def migrated_search(stored: dict[str, Any]) -> dict[str, Any]:
    """The contents of a `search.json`, so that new trials prepare and split their data as the old ones did."""
    if stored["format_version"] > 1:
        return stored
    for config in (start["config"] for start in stored["starts"]):
        config["data"] = {"fit": "crop", "cleanup": "none"} | _unsaid(config["data"]["name"]) | config["data"]
    # Version 1 also listed each group's one choice, which `starts` holds already.
    choices = [item for item in stored["overrides"] if item["key"] in GROUPS and isinstance(item["value"], str)]
    return stored | {"overrides": [item for item in stored["overrides"] if item not in choices]}


def _unsaid(name: str) -> dict[str, Any]:
    unsaid = {"range": "full" if name in _OF_ANY_DEPTH else [0.0, 255.0], "group": "none"}
    return unsaid | {"label_column": "folder"} if name == "folder" else unsaid  # It read no tables of files.


def _with_layer_keys(section: Any) -> Any:
    """A model or a layer, in which every layer has the keys that version 1 lacked."""
    if not isinstance(section, dict):
        return section
    added: dict[str, Any] = {"conv": {"groups": 1}, "residual": {"shortcut": []}}
    section = section | {
        key: value for key, value in added.get(str(section.get("type")), {}).items() if key not in section
    }
    if isinstance(section.get("layers"), list):
        section["layers"] = list(map(_with_layer_keys, section["layers"]))
    return section


def _resolved_by_model(folder: Path) -> dict[str, Any]:
    """Only a finished run has a model. Without one, `size: auto` beside a named `fit` comes to the same size."""
    damage = (OSError, SafetensorError, ValueError, LookupError, TypeError, RecursionError)
    with suppress(*damage), safe_open(folder / "model.safetensors", "numpy") as file:
        found = json.loads(file.metadata()["lenet_jax"])["preprocessing"]
        return {"size": [found["height"], found["width"]], "channels": found["channels"]}
    return {}
