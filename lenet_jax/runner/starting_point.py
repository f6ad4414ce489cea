"""What a run starts from in place of the defaults: the recipe for its model or data, or `train.init_from`'s source."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lenet_jax.config.backbones import PRETRAINED_MODELS
from lenet_jax.config.compose.request import Request, compose
from lenet_jax.errors import located
from lenet_jax.runner.plan import Planner
from lenet_jax.runner.recipes import Sections, automatic, pretrained_training

# The `data` keys that hold for other images. The rest describe the source's files or their split, or are part of the
# preprocessing, which the planner takes from the model.
_FOR_ANY_DATA = ("class_weights",)
_FOR_ONE_KIND = ("name", "split")
# Setting one of these takes the place of the source's values for the others.
_REPLACES = {"folds": ("fold", "validation"), "validation": ("fold", "folds"), "test": ("limit_test",)}


def requested(arguments: Sequence[str], planner: Planner) -> Request:
    """What a command line asks for. The planner keeps any data that `model=auto` has had to load."""
    return compose(arguments, functools.partial(starting_point, planner=planner))


def starting_point(settings: dict[str, Any], explicit: set[str], planner: Planner | None = None) -> Sections:
    """The sections to start from, for an unchecked config in which the user set the `explicit` keys and groups."""
    sections, model = _from_source(settings, explicit), settings.get("model")
    if not isinstance(model, dict):
        return sections
    chosen = any(key == "model" or key.startswith(("model.layers", "model.name")) for key in explicit)
    still_open = not (sections or chosen) and model.get("name") == "lenet5"
    recipe = automatic(settings, explicit, planner or Planner()) if still_open else {}
    if not _has_backbones(model):
        model = (sections or recipe).get("model", model)
    if _has_backbones(model):
        recipe |= pretrained_training(model, settings)
    # A group that the user chose stays whole.
    recipe = {name: values for name, values in recipe.items() if not (name in explicit and "name" in values)}
    return {name: recipe.get(name, {}) | sections.get(name, {}) for name in recipe | sections}


def _has_backbones(model: dict[str, Any]) -> bool:
    return model.get("name") in PRETRAINED_MODELS and "layers" not in model


def _from_source(settings: dict[str, Any], explicit: set[str]) -> Sections:
    train, data = settings.get("train"), settings.get("data")
    if not (isinstance(train, dict) and isinstance(data, dict) and isinstance(train.get("init_from"), str)):
        return {}
    with located("train.init_from"):
        source = _stored_sections(Path(train["init_from"]))
    sections = {} if {"model", "model.layers"} & explicit else {"model": source["model"]}
    return sections | ({"data": _data(source["data"], data, explicit)} if "data" in source else {})


def _stored_sections(path: Path) -> Sections:
    from lenet_jax.results.folder import CONFIG, RunFolder
    from lenet_jax.results.model_file import read_model

    sections = {"model": read_model(path).model.model_dump(mode="json")}
    if (path / CONFIG).is_file():
        sections["data"] = RunFolder(path).read_config().data.model_dump(mode="json")
    return sections


def _data(stored: dict[str, Any], given: dict[str, Any], explicit: set[str]) -> dict[str, Any]:
    has_path = "data.path" in explicit or given.get("path")  # An option's own file may hold one.
    if "data" in explicit and given.get("name") != stored["name"]:
        return {key: stored[key] for key in _FOR_ANY_DATA}
    if stored["name"] == "arrays" or (has_path and given.get("path") != stored["path"]):
        return {key: stored[key] for key in (*_FOR_ONE_KIND, *_FOR_ANY_DATA)}
    replaced = {other for key, others in _REPLACES.items() if f"data.{key}" in explicit for other in others}
    return {key: value for key, value in stored.items() if key not in replaced}
