"""What the specs allow at a key, for finding a key that no file sets and for explaining a mistake."""

from collections.abc import Iterator
from typing import Annotated, Any, cast, get_args, get_origin

from pydantic import TypeAdapter
from pydantic.fields import FieldInfo

from lenet_jax.config.registry import Choice
from lenet_jax.config.spec import Spec


def specs_in(annotation: Any) -> list[type[Spec]]:
    """The spec classes that a type offers, as itself, as one of a union, or as the items of a list."""
    if isinstance(annotation, type) and Choice in annotation.__bases__:
        return [*cast(type[Choice], annotation).__kind__.specs()]
    if get_origin(annotation) is None and isinstance(annotation, type) and issubclass(annotation, Spec):
        return [annotation]
    return [spec for argument in get_args(annotation) for spec in specs_in(argument)]


def fields(spec: type[Spec]) -> dict[str, FieldInfo]:
    """A spec's fields, with any type that is named in quotes looked up."""
    spec.model_rebuild()
    return spec.model_fields


def kinds(specs: list[type[Spec]]) -> tuple[str, dict[str, type[Spec]]]:
    """The key that picks one of several specs, `type` or `name`, and the spec for each of its values."""
    tag = "type" if "type" in specs[0].model_fields else "name"
    return tag, {kind: spec for spec in specs for kind in get_args(spec.model_fields[tag].annotation)}


def spec_of(specs: list[type[Spec]], data: Any) -> type[Spec] | None:
    """The one of `specs` that `data` claims to be."""
    if specs and issubclass(specs[0], Choice):
        return specs[0].__kind__.spec_for(data)
    if not specs or not isinstance(data, dict):
        return None
    if len(specs) == 1:
        return specs[0]
    tag, by_kind = kinds(specs)
    return by_kind.get(str(data.get(tag)))


def spec_at(root: type[Spec], tree: Any, path: list[str]) -> type[Spec] | None:
    """The spec of the mapping that `path` leads to in `tree`."""
    specs = [root]
    for part in path:
        if isinstance(tree, list):
            tree = tree[int(part)]
            continue
        spec = spec_of(specs, tree)
        if spec is None or part not in fields(spec):
            return None
        specs, tree = specs_in(fields(spec)[part].annotation), tree[part]
    return spec_of(specs, tree)


def dotted_keys(spec: type[Spec]) -> Iterator[str]:
    """A spec's keys, and those of its sections under any option."""
    for name, field in spec.model_fields.items():
        yield name
        if get_origin(field.annotation) is not tuple:
            yield from (f"{name}.{key}" for inner in specs_in(field.annotation) for key in inner.model_fields)


def json_schema(field: FieldInfo) -> dict[str, Any]:
    """What one field accepts."""
    annotation: Any = Annotated[(field.annotation, *field.metadata)] if field.metadata else field.annotation
    return TypeAdapter(annotation).json_schema()


def named_values(schema: dict[str, Any]) -> list[Any]:
    """The values that a schema lists one by one."""
    own = schema.get("enum", [schema["const"]] if "const" in schema else [])
    return [*own, *(value for inner in schema.get("anyOf", ()) for value in named_values(inner))]


def in_words(schema: dict[str, Any]) -> str:
    """What a schema accepts, such as "a whole number of at least 1, or `auto`"."""
    if "description" in schema:
        return str(schema["description"])
    if "anyOf" in schema:
        return ", or ".join(dict.fromkeys(map(in_words, schema["anyOf"])))
    if values := named_values(schema):
        *others, last = (f"`{value}`" for value in values)
        return f"{', '.join(others)} or {last}" if others else last
    if "prefixItems" in schema:
        items = list(dict.fromkeys(map(in_words, schema["prefixItems"])))
        return f"a pair [{'each ' if len(items) == 1 else ''}{'; '.join(items)}]"
    if schema.get("type") == "array":
        return f"a {'non-empty ' if schema.get('minItems') else ''}list, each item {in_words(schema['items'])}"
    names = {"integer": "a whole number", "number": "a number", "boolean": "`true` or `false`", "null": "`null`"}
    words = {"minimum": "of at least", "exclusiveMinimum": "above", "maximum": "at most", "exclusiveMaximum": "below"}
    bounds = " and ".join(f"{word} {schema[bound]:,}" for bound, word in words.items() if bound in schema)
    return f"{names.get(schema.get('type', ''), 'text')} {bounds}".strip()
