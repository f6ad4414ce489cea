"""Reading a YAML file as plain data, within limits."""

import copy
import re
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml
from omegaconf._utils import get_yaml_loader

from lenet_jax.errors import UserError, located

MAX_BYTES = 1_000_000
MAX_VALUES = 100_000
MAX_DEPTH = 50

_PLAIN_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("map", "seq", "str", "int", "float", "bool", "null", "merge")}
# Characters that are pasted in by mistake, and that an editor does not show as wrong.
_ADVICE = {
    "\t": "Indent with spaces, not tabs.",
    "\xa0": "Replace the non-breaking space there by a plain one.",
    "```": "Remove the Markdown fence.",
}


def read_yaml(path: Path) -> dict[str, Any]:
    """The mapping in a file, as Hydra would read it: `1e-3` is a number, and a repeated key is a mistake."""
    with located(path):
        try:
            with path.open("rb") as file:
                content = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise UserError(f"cannot be read: {error.strerror}.") from None
        if len(content) > MAX_BYTES:
            raise UserError(f"is larger than a config's limit of {MAX_BYTES:,} bytes. Is it the right file?")
        data = copy.deepcopy(_parse(content))
        if not isinstance(data, dict):
            found = "is empty" if data is None else "holds a list" if isinstance(data, list) else "holds plain text"
            raise UserError(f"{found}. Expected lines of `key: value`.")
        return data


@lru_cache(maxsize=64)  # A sweep over groups reads the same files again and again.
def _parse(content: bytes) -> Any:
    try:
        _check_size(content)
        loader = get_yaml_loader()(content)
        documents = [node for node in yaml.compose_all(content, type(loader)) if not node.tag.endswith(":null")]
        if len(documents) > 1:
            raise UserError(f"line {documents[1].start_mark.line + 1}: a second document follows `---`. Keep one.")
        return _plain(loader, documents[0]) if documents else None
    except yaml.reader.ReaderError as error:
        raise UserError(
            f"is not UTF-8 text ({error.reason}, at position {error.position}). Save it as UTF-8."
        ) from None
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        lines = ((mark and mark.buffer) or "").split("\n")[: mark.line + 1 if mark else 0][-2:]
        advice = next((text for found, text in _ADVICE.items() if found in "".join(lines)), "Correct the YAML there.")
        problem = ", ".join(filter(None, (error.context, error.problem)))
        raise UserError(f"line {mark.line + 1 if mark else 1}: {problem}. {advice}") from None
    except (ValueError, LookupError) as error:  # PyYAML lets these through from a scalar such as `!!int x`.
        raise UserError(f"holds a value that cannot be read: {error}.") from None


def _check_size(content: bytes) -> None:
    """Count values and nesting as they would be with every alias written out, without writing any out."""
    total = 0
    anchors: dict[str | None, tuple[int, int]] = {}  # Each one's count of values, and its depth.
    opened: list[list[Any]] = []  # Each unclosed collection's anchor, first value, and depth so far.
    for event in yaml.parse(content, yaml.SafeLoader):
        depth = 0
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append([event.anchor, total, 0])
            anchors[event.anchor] = (MAX_VALUES, 0)  # An alias inside its own anchor never ends.
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, first, inner = opened.pop()
            depth = inner + 1
            anchors[anchor] = (total - first, depth)
        elif isinstance(event, yaml.AliasEvent):
            count, depth = anchors.get(event.anchor, (1, 0))
            total += count
        elif isinstance(event, yaml.ScalarEvent):
            total += 1
        if opened:
            opened[-1][2] = max(opened[-1][2], depth)
        if total > MAX_VALUES:
            raise UserError(
                f"holds more than a config's limit of {MAX_VALUES:,} values, counting each use of an alias."
            )
        if len(opened) + depth > MAX_DEPTH:
            raise UserError(f"is nested deeper than a config's limit of {MAX_DEPTH} levels.")


def _plain(loader: Any, root: yaml.Node) -> Any:
    pending = [root]
    while pending:
        node = pending.pop()
        if node.tag not in _PLAIN_TAGS:
            raise UserError(
                f"line {node.start_mark.line + 1}: the tag `{node.tag}` is refused. A config is plain data."
            )
        if isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                if isinstance(key, yaml.ScalarNode) and not key.tag.endswith(":merge"):
                    key.tag = "tag:yaml.org,2002:str"  # So that `on:` and `1:` are reported as they were typed.
                pending += key, value
        elif isinstance(node, yaml.SequenceNode):
            pending += node.value
        elif node.tag.endswith(":int"):
            node.value = re.sub(r"^0+(?=\d)", "", node.value)  # YAML 1.1 would read 010 as eight.
    return loader.construct_document(root)
