"""Reading YAML as plain data, within limits. Configs that users write and those that runs store are read alike."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from lenet_jax.errors import UserError, located

MAX_BYTES = 1_000_000
MAX_VALUES = 100_000
MAX_DEPTH = 50

_TAG = "tag:yaml.org,2002:"
_PLAIN_TAGS = {None, "!", *(_TAG + name for name in ("map", "seq", "str", "int", "float", "bool", "null", "merge"))}
# Characters that are pasted in by mistake, and that an editor does not show as wrong.
_ADVICE = {
    "\t": "Indent with spaces, not tabs.",
    "\xa0": "Replace the non-breaking space there by a plain one.",
    "```": "Remove the Markdown fence.",
}


class _Loader(yaml.CSafeLoader):
    """As in Hydra, `1e-3` is a number, a date is text, and a repeated key is a mistake. Unlike there, `010` is ten."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.tag != _TAG + "merge":
                if key.value in seen:
                    raise UserError(f"line {key.start_mark.line + 1}: found duplicate key {key.value}. Keep one.")
                seen.add(key.value)
                key.tag = _TAG + "str"  # So that `on:` and `1:` are reported as they were typed.
        return super().construct_mapping(node, deep)

    def construct_yaml_int(self, node: yaml.ScalarNode) -> int:
        node.value = re.sub(r"^0+(?=\d)", "", node.value)
        return super().construct_yaml_int(node)


_Loader.add_constructor(_TAG + "int", _Loader.construct_yaml_int)
_Loader.add_constructor(_TAG + "timestamp", _Loader.construct_scalar)  # type: ignore[type-var]
_Loader.add_implicit_resolver(_TAG + "float", re.compile(r"[-+]?\d+(\.\d*)?[eE][-+]?\d+$"), "-+0123456789")


def read_yaml(path: Path) -> tuple[dict[str, Any], str | None]:
    """The mapping in a file, and the package that its `# @package` line names, wherever that stands."""
    with located(path):
        try:
            with path.open("rb") as file:
                content = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise UserError(f"cannot be read: {error.strerror}.") from None
        if len(content) > MAX_BYTES:
            raise UserError(f"is larger than a config's limit of {MAX_BYTES:,} bytes. Is it the right file?")
        header = re.search(rb"(?m)^[^\w#\n]*#\s*@package +([\w.]+)", content)
        return parse_yaml(content), header[1].decode() if header else None


def parse_yaml(content: bytes) -> dict[str, Any]:
    """The mapping in a YAML document."""
    try:
        _check_events(content)
        documents = [document for document in yaml.load_all(content, _Loader) if document is not None]
    except yaml.reader.ReaderError as error:
        raise UserError(f"is not UTF-8 text ({error.reason}, at byte {error.position}). Save it as UTF-8.") from None
    except yaml.MarkedYAMLError as error:
        number = mark.line + 1 if (mark := error.problem_mark or error.context_mark) else 1
        nearby = b"".join(content.splitlines()[:number][-2:]).decode(errors="replace")
        advice = next((text for found, text in _ADVICE.items() if found in nearby), "Correct the YAML there.")
        raise UserError(f"line {number}: {', '.join(filter(None, (error.context, error.problem)))}. {advice}") from None
    except (ValueError, LookupError) as error:  # PyYAML lets these through from a scalar such as `!!int x`.
        raise UserError(f"holds a value that cannot be read: {error}.") from None
    if len(documents) > 1:
        raise UserError("a second document follows `---`. Keep one.")
    if not documents or not isinstance(documents[0], dict):
        found = (
            "is empty" if not documents else "holds a list" if isinstance(documents[0], list) else "holds plain text"
        )
        raise UserError(f"{found}. Expected lines of `key: value`.")
    return documents[0]


def _check_events(content: bytes) -> None:
    """Refuse tags, and count values and nesting as they would be with every alias written out."""
    total = 0
    anchors: dict[str | None, tuple[int, int]] = {}  # Each one's count of values, and its depth.
    opened: list[list[Any]] = []  # Each unclosed collection's anchor, first value, and depth so far.
    for event in yaml.parse(content, _Loader):
        if (tag := getattr(event, "tag", None)) not in _PLAIN_TAGS and (mark := event.start_mark):
            raise UserError(f"line {mark.line + 1}: the tag `{tag}` is refused. A config is plain data.")
        depth = 0
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append([event.anchor, total, 0])
            anchors[event.anchor] = (MAX_VALUES, 0)  # An alias inside its own anchor never ends.
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, first, inner = opened.pop()
            depth = inner + 1
            anchors[anchor] = (total - first, depth)
        elif isinstance(event, yaml.AliasEvent):
            count, depth = anchors.get(event.anchor, (1, 0))
            total += count
        total += isinstance(event, yaml.CollectionStartEvent | yaml.ScalarEvent)
        if opened:
            opened[-1][2] = max(opened[-1][2], depth)
        if total > MAX_VALUES:
            raise UserError(f"holds more than a config's limit of {MAX_VALUES:,} values, with its aliases written out.")
        if len(opened) + depth > MAX_DEPTH:
            raise UserError(f"is nested deeper than a config's limit of {MAX_DEPTH} levels.")


def escaped(text: str) -> str:
    """Text in which OmegaConf sees no `${...}`, and which it gives back as it was."""
    return re.sub(r"(?<!\\)(\\*)\$\{", r"\1\1\\${", text)


def unescaped(text: str) -> str:
    """The reverse of `escaped`."""
    return re.sub(r"(?<!\\)(\\*)\1\\\$\{", r"\1${", text)


def map_text(function: Callable[[str, str], Any], value: Any, key: str = "") -> Any:
    """A copy of nested data, with `function(dotted key, text)` in place of each text that holds `${`."""
    if isinstance(value, dict):
        return {name: map_text(function, item, f"{key}.{name}" if key else name) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_text(function, item, f"{key}.{index}") for index, item in enumerate(value)]
    return function(key, value) if isinstance(value, str) and "${" in value else value
