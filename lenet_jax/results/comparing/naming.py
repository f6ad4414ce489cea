"""Which settings tell a table's variants apart, which come with an option, and which all of them share."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from lenet_jax.results.comparing.variants import Variant
from lenet_jax.results.settings import (
    GROUPS,
    LISTS,
    SOURCE_KEYS,
    Settings,
    deciding,
    differing,
    identity,
    short_key,
    varying,
)


class Background(NamedTuple):
    """The settings that have no column."""

    brought: dict[str, Settings]  # By option, such as `optim=adam`.
    shared: Settings


def name_variants(variants: Sequence[Variant]) -> Background:
    """Give each variant the settings that tell it from the others, and return the rest."""
    firsts = [variant.runs[0] for variant in variants]
    typed = {key for variant in variants for run in variant.runs for key in run.typed}
    # The same images under two paths are one data set, and take the first of those paths.
    sources: dict[object, dict[str, Any]] = {}
    for run in firsts:
        sources.setdefault(run.data, {key: run.settings.get(key) for key in SOURCE_KEYS})
    configs = [deciding(run.settings) | sources[run.data] for run in firsts]
    # `data.range` is measured from the images, so it may follow a change of the files, but does not explain one.
    chosen = configs if "data.range" in typed else [config | {"data.range": None} for config in configs]
    if len(set(map(identity, chosen))) < len(configs):  # The files changed between runs.
        for config, run in zip(configs, firsts, strict=True):
            config["data.fingerprint"] = "-".join(part[:6] for part in run.data if part)
    for variant, settings in zip(variants, varying(configs, typed), strict=True):
        variant.settings = settings

    different = set(differing(configs))
    shared = {short_key(key): value for key, value in _without_lists(configs[0]).items() if key not in different}
    brought: dict[str, Settings] = {}
    for variant, config in zip(variants, configs, strict=True):
        hidden = [key for key in _without_lists(config) if key in different and short_key(key) not in variant.settings]
        for group in GROUPS:
            if keys := [key for key in hidden if key.startswith(f"{group}.")]:
                brought.setdefault(f"{group}={config.get(f'{group}.name')}", {key: config[key] for key in keys})
    return Background(dict(sorted(brought.items())), shared)


def _without_lists(config: Settings) -> Settings:
    """Layers and augmentations would drown the rest, and their option's name stands for them."""
    return {key: value for key, value in config.items() if not key.startswith(LISTS)}
