"""`config.yaml`: written so that Hydra can run it again, and read as plain data."""

import contextlib
import functools
import json
import re
from pathlib import Path
from typing import Any

import yaml

from lenet_jax.config.yaml_file import escaped, map_text, parse_yaml, unescaped
from lenet_jax.errors import UserError
from lenet_jax.results.stored import reading

MAX_BYTES = 4 * 2**20
MAX_SECTIONS = 20
HEADING = "# The resolved config of this run. To repeat it: python -m lenet_jax experiment=path/to/config.yaml\n"


class _Dumper(yaml.CSafeDumper):
    """Writes text so that OmegaConf, whose YAML differs from PyYAML's, also reads it as the same text."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def text(self, text: str) -> yaml.Node:
        # Unquoted, OmegaConf would take `1e3` for a number. Unescaped, it would take `${` for an interpolation.
        return self.represent_scalar("tag:yaml.org,2002:str", escaped(text), None if text.isidentifier() else '"')

    def mapping(self, mapping: dict[str, Any]) -> yaml.Node:
        if "type" not in mapping:
            return self.represent_dict(mapping)
        one_line = "layers" not in mapping
        return self.represent_mapping("tag:yaml.org,2002:map", {"type": None, **mapping}, flow_style=one_line)

    def sequence(self, items: tuple[Any, ...]) -> yaml.Node:
        one_line = not any(isinstance(item, dict) for item in items)
        return self.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=one_line)


_Dumper.add_representer(str, _Dumper.text)
_Dumper.add_representer(dict, _Dumper.mapping)
_Dumper.add_representer(tuple, _Dumper.sequence)


def config_text(settings: dict[str, Any]) -> str:
    """A dumped `Config` as YAML, with a line for each layer."""
    named = {key: {"name": None, **value} if _is_group(value) else value for key, value in settings.items()}
    return HEADING + yaml.dump(named, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1_000_000)


def _is_group(value: object) -> bool:
    return isinstance(value, dict) and "name" in value


def read_settings(path: Path) -> dict[str, Any]:
    """The file's values, not yet checked as a `Config`."""
    with reading(path, limit=MAX_BYTES):
        try:
            return _by_section(content := path.read_bytes()) or _parsed(content)
        except UserError as error:
            raise ValueError(str(error).partition(". ")[0].rstrip(".")) from None


def _parsed(content: bytes) -> dict[str, Any]:
    return map_text(lambda _, text: unescaped(text), parse_yaml(content))


def _by_section(content: bytes) -> dict[str, Any] | None:
    """Many runs have most sections in common, and parsing each of those once lets `runs` list a thousand in a second.

    None if the file does not fall into sections, as after some edits by hand.
    """
    first, *sections = re.split(rb"\n(?=[a-z_]+:)", content.removeprefix(HEADING.encode()), maxsplit=MAX_SECTIONS)
    with contextlib.suppress(UserError):
        items = [item for text in (first, *sections) for item in json.loads(_section_as_json(text + b"\n")).items()]
        if len(settings := dict(items)) == len(items):
            return settings
    return None


@functools.lru_cache(maxsize=256)
def _section_as_json(section: bytes) -> str:
    return json.dumps(_parsed(section))
