"""Calling `hydra.compose` on configs that a function supplies, without disturbing a Hydra application around us."""

import copy
import functools
import threading
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import hydra
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.plugins.config_source import ConfigResult, ConfigSource
from hydra.plugins.search_path_plugin import SearchPathPlugin
from omegaconf import OmegaConf

Loaded = tuple[dict[str, Any], str | None]
"""A config's values, and its package."""

Load = Callable[[str], Loaded | None]

_load: ContextVar[Load | None] = ContextVar("load", default=None)
_one_at_a_time = threading.Lock()  # Hydra's state is the whole process's.


class Source(ConfigSource):
    """Serves the configs of the composition that is under way. Choices come in defaults lists, so it lists none."""

    @staticmethod
    def scheme() -> str:
        return "lenet-jax"

    def load_config(self, config_path: str) -> ConfigResult:
        values, package = _load.get()(config_path)  # type: ignore[misc]  # Hydra has asked `is_config`.
        return ConfigResult(self.provider, self.path, OmegaConf.create(values), {"package": package})

    def is_config(self, config_path: str) -> bool:
        return bool((load := _load.get()) and load(config_path))

    def is_group(self, config_path: str) -> bool:
        return False

    def available(self) -> bool:
        return True

    def list(self, config_path: str, results_filter: Any) -> Any:
        return []


class SearchPath(SearchPathPlugin):
    """Puts `Source` first, in our compositions alone."""

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        if _load.get():
            search_path.prepend("lenet_jax", f"{Source.scheme()}://")


def hydra_compose(name: str, load: Load) -> Any:
    """What Hydra makes of the config `name`, as plain data with `${...}` unresolved."""
    # Hydra 1.3 warns without `version_base`, and 1.4 warns with it.
    version: dict[str, Any] = {"version_base": "1.3"} if hydra.__version__.startswith("1.3") else {}
    with _one_at_a_time:
        Plugins.instance().register(Source)
        Plugins.instance().register(SearchPath)
        outer, token = GlobalHydra.instance(), _load.set(functools.cache(load))
        GlobalHydra.set_instance(copy.copy(outer))
        try:
            GlobalHydra.instance().clear()
            with hydra.initialize(config_path=None, job_name="lenet_jax", **version):
                return OmegaConf.to_container(hydra.compose(name))
        finally:
            GlobalHydra.set_instance(outer)
            _load.reset(token)
