"""Named arrays, from an npz file or from a Python program. Nothing is ever unpickled."""

import math
import re
import tokenize
import zipfile
from collections.abc import Mapping, Sequence
from typing import IO, Any

import numpy as np

from lenet_jax.data.files.entries import Entry, reading
from lenet_jax.data.files.listing import Listing
from lenet_jax.data.limits import check_expansion
from lenet_jax.data.readers.source import Block, Options, Part, Source, one_for_each_part, part_named, part_of_file
from lenet_jax.data.scratch import spooled
from lenet_jax.errors import UserError, located
from lenet_jax.progress import Track
from lenet_jax.text import some

_ROLES = {
    "classes": r"classes|(class|label|target)_?names",
    "images": r"images?|imgs?|x|arr_0",
    "data": r"data|features",
    "labels": r"labels?|targets?|y|arr_1",
}


def _role(name: str) -> str | None:
    """What an array is for, from a name such as `x_train`, `trainX` or `test_labels`."""
    bare = re.sub(r"train(ing)?|test(ing)?|val(id(ation)?)?", "", name.lower()).strip("_- ")
    return next((role for role, names in _ROLES.items() if re.fullmatch(names, bare)), None)


def read(listing: Listing, options: Options, track: Track) -> Source:
    """Read one npz file, or one for each split."""
    files = [file for file in listing.files if file.filename.endswith(".npz")]
    if not files:
        raise UserError("found no file that ends in `.npz`.")
    blocks: list[Block] = []
    names = None
    for file in files:
        arrays = _read_arrays(file)
        with located(file.name):
            source = _from_names(arrays, part_of_file(file.name) if len(files) > 1 else Part.TRAIN)
        blocks += source.blocks
        names = names or source.names
        one_for_each_part(blocks)
    return Source(blocks, names)


def read_images(file: Entry, options: Options, track: Track) -> dict[str, np.ndarray]:
    """Every array of images in a file, by its name."""
    arrays = _read_arrays(file)
    for role in ("images", "data"):
        if found := {name: array for name, array in arrays.items() if _role(name) == role}:
            return found
    raise UserError(f"found the arrays {some(list(arrays)) or '(none)'}. Name the one to label `images`.")


def _read_arrays(file: Entry) -> dict[str, Any]:
    """A file's arrays by name, with `None` for one that has no role."""
    arrays = {}
    with reading(file.name), file.open() as stream, zipfile.ZipFile(stream) as archive:
        for member in archive.infolist():
            name = member.filename.removesuffix(".npy")
            with located(name), archive.open(member) as content:
                arrays[name] = _read_array(content, file.size) if _role(name) else None
    return arrays


def _read_array(stream: IO[bytes], packed: int) -> np.ndarray:
    old = np.lib.format.read_magic(stream) == (1, 0)
    read_header = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
    try:
        shape, by_column, dtype = read_header(stream)
    except (SyntaxError, TypeError, tokenize.TokenError):
        raise UserError("its header is damaged. Save the file again.") from None
    if dtype.hasobject:
        raise UserError("it holds pickled objects, which are never loaded. Save arrays of numbers or of text.")
    check_expansion(math.prod(shape) * dtype.itemsize, packed)
    return spooled(stream, shape[::-1], dtype).T if by_column else spooled(stream, shape, dtype)


def from_memory(arrays: Any) -> Source:
    """Take (images, labels), Keras's ((images, labels), (images, labels)), or a mapping with an npz file's names."""
    if isinstance(arrays, Mapping):
        return _from_names({str(name): arrays[name] if _role(str(name)) else None for name in arrays}, Part.TRAIN)
    if isinstance(arrays, Sequence) and len(arrays) in (2, 3):
        if all(isinstance(item, Sequence) and len(item) == 2 and not np.isscalar(item[0]) for item in arrays):
            parts = list(Part) if len(arrays) == 3 else [Part.TRAIN, Part.TEST]
            return Source([_block(str(part), part, *item) for part, item in zip(parts, arrays, strict=True)])
        if len(arrays) == 2:
            return Source([_block("the arrays", Part.TRAIN, *arrays)])
    raise UserError(
        f"cannot use this {type(arrays).__name__}. Pass (images, labels), ((x_train, y_train), (x_test, y_test)), "
        "or a mapping with those names."
    )


def _from_names(arrays: Mapping[str, Any], default: Part) -> Source:
    found: dict[Part, dict[str | None, str]] = {}
    names = None
    for name, array in arrays.items():
        if _role(name) == "classes":
            names = dict(enumerate(np.asarray(array).astype(str).reshape(-1).tolist()))
        elif _role(name):
            part = part_named(re.sub(r"^[xyXY]|[xyXY]$", "", name))
            found.setdefault(default if part is None else part, {})[_role(name)] = name
    blocks = []
    for part, roles in found.items():
        images, labels = roles.get("images") or roles.get("data"), roles.get("labels")
        if not images or not labels:
            raise UserError(f"`{images or labels}` has no {'labels' if images else 'images'} to go with it. Add them.")
        blocks.append(_block(f"{images} and {labels}", part, arrays[images], arrays[labels]))
    if not blocks:
        raise UserError(
            f"found the arrays {some(list(arrays)) or '(none)'}. "
            "Name them `images` and `labels`, or `x_train`, `y_train`, `x_test` and `y_test`."
        )
    # As in scikit-learn, a list of the labels themselves names nothing.
    return Source(blocks, names if names and not all(name.isdecimal() for name in names.values()) else None)


def _block(where: str, part: Part, images: Any, labels: Any) -> Block:
    try:
        return Block(where, part, np.asarray(images), np.asarray(labels))
    except ValueError:
        raise UserError(f"{where}: the images or the labels differ in size. Give them one size.") from None
