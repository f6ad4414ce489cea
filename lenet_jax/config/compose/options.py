"""The YAML files that come with the package, and Hydra's choice among them."""

import os
from pathlib import Path
from typing import Any

from lenet_jax.errors import UserError, suggest
from lenet_jax.files import expanded

GROUPS = ("model", "data", "optim", "schedule", "augment", "launcher")
SUFFIXES = (".yaml", ".yml")

# A wheel holds both folders inside the package; a checkout holds them beside it.
_PACKAGE = Path(__file__).parents[2]
_ROOT = _PACKAGE if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent
CONF = _ROOT / "conf"


def options(group: str) -> dict[str, Path]:
    """The bundled files of a group, or of `experiment`, by name."""
    folder = _ROOT / "experiments" if group == "experiment" else CONF / group
    return {path.stem: path for path in sorted(folder.glob("[!.]*.yaml"))}


def find(group: str, choice: Any, beside: Path = Path()) -> Path:
    """The file that `group=choice` stands for: a bundled one by its name, or the user's by its path."""
    bundled = options(group)
    choice = "null" if choice is None else str(choice)
    if choice in bundled:
        return bundled[choice]
    path = beside / expanded(choice)
    for candidate in (path, Path(f"{path}.yaml")):
        if exists(candidate) and not candidate.is_dir():
            return candidate
    if path.suffix.lower() in SUFFIXES and choice.rpartition(".")[0] not in bundled:
        raise UserError(f"{group}: there is no file {path.absolute()}. Check the path.")
    if group == "data" and exists(path):
        raise UserError(f"data: `{choice}` is a folder. To train on its images, write `data=folder data.path=...`.")
    raise UserError(f"{group}: `{choice}` is neither an option nor a YAML file. {suggest(choice, bundled)}")


def exists(path: Path | str) -> bool:
    """Whether a path exists. Text that no path could hold, being too long for instance, does not."""
    return os.path.exists(path)  # noqa: PTH110


def default_files(choices: dict[str, str]) -> list[tuple[str, Path]]:
    """Hydra's defaults list for a choice of bundled options: each file to merge, after the key that it goes under."""
    from hydra._internal.config_repository import CachingConfigRepository, ConfigRepository
    from hydra._internal.config_search_path_impl import ConfigSearchPathImpl
    from hydra._internal.core_plugins.file_config_source import FileConfigSource
    from hydra._internal.defaults_list import create_defaults_list
    from hydra.core.override_parser.types import Override, OverrideType, ValueType
    from hydra.errors import HydraException
    from hydra.plugins.config_source import ConfigResult
    from omegaconf import OmegaConf

    from lenet_jax.config.yaml_file import read_yaml

    class Source(FileConfigSource):
        def load_config(self, config_path: str) -> ConfigResult:
            data = read_yaml(CONF / f"{config_path.removesuffix('.yaml')}.yaml")
            config = OmegaConf.create({"defaults": data["defaults"]} if "defaults" in data else {})
            return ConfigResult(self.provider, self.path, config, header={"package": None})

    # Hydra's own entry points would also set global state, load plugins and compose the `hydra` node, in 50 ms.
    repository = ConfigRepository(ConfigSearchPathImpl())
    repository.sources = [Source("main", str(CONF))]
    overrides = [Override(OverrideType.CHANGE, group, ValueType.ELEMENT, name) for group, name in choices.items()]
    try:
        found = create_defaults_list(CachingConfigRepository(repository), "config", overrides, False, False)
    except HydraException as error:
        raise UserError(f"{CONF}: {str(error).splitlines()[0]}") from None
    return [(default.package or "", CONF / f"{default.config_path}.yaml") for default in found.defaults]
