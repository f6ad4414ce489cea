"""IDX files, as MNIST comes: plain or gzipped, images in one file and labels in another."""

import math
import re
import struct
from collections.abc import Sequence

import numpy as np

from lenet_jax.data.files.entries import Entry, unpacked
from lenet_jax.data.files.listing import Listing
from lenet_jax.data.limits import check_expansion
from lenet_jax.data.readers import emnist
from lenet_jax.data.readers.source import Block, Options, Source, one_for_each_part, part_of_file
from lenet_jax.data.scratch import spooled
from lenet_jax.errors import UserError
from lenet_jax.progress import Track
from lenet_jax.text import some

_NAME = re.compile(r"(.*?)(images|labels)(.*?)[-._]idx\d?(?:[-._][a-z]*)?(?:\.gz)?")
_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def pair_name(filename: str) -> str | None:
    """What the names of an images file and its labels file have in common; `None` for any other file."""
    match = _NAME.fullmatch(filename.lower())
    return match and match[1] + match[3]


def claims(filename: str) -> bool:
    return pair_name(filename) is not None


def read(listing: Listing, options: Options, track: Track) -> Source:
    """Read every pair of files. The names say which split each is."""
    files = [file for file in listing.files if pair_name(file.filename) is not None]
    if options.name == "emnist":
        files = [file for file in files if file.filename.startswith(emnist.prefix(options.split))]
    if not files:
        example = f"{emnist.prefix(options.split)}train" if options.name == "emnist" else "train"
        raise UserError(f"found no IDX files, such as `{example}-images-idx3-ubyte.gz`.")
    pairs = _pairs(files)
    blocks = []
    for images, labels in pairs:
        where = f"{images.name} and {labels.name}"
        blocks.append(Block(where, part_of_file(images.name), _upright(images), _read_array(labels)))
        one_for_each_part(blocks)
    layout = f"IDX files, labelled by {some([labels.name for _, labels in pairs])}"
    return Source(blocks, emnist.classes(pairs[0][0].filename), layout=layout)


def read_images(file: Entry, options: Options, track: Track) -> dict[str, np.ndarray]:
    """The images of an images file. A labels file has none."""
    return {} if "labels" in file.filename else {"": _upright(file)}


def _upright(file: Entry) -> np.ndarray:
    return emnist.upright(_read_array(file), file.filename)


def _pairs(files: Sequence[Entry]) -> list[tuple[Entry, Entry]]:
    found: dict[str | None, dict[bool, Entry]] = {}
    # A file often lies beside its gzipped self, or a copy in a subfolder. The shortest name wins.
    for file in sorted(files, key=lambda file: (len(file.name), file.name)):
        both = found.setdefault(pair_name(file.filename), {})
        kept = both.setdefault("labels" in file.filename, file)
        if not _same_place(kept.name, file.name):
            raise UserError(f"both `{kept.name}` and `{file.name}` could be the data. Give the folder of one.")
    for both in found.values():
        for is_labels, file in both.items():
            if len(both) == 1:
                raise UserError(f"`{file.name}` has no {'images' if is_labels else 'labels'} file beside it. Add it.")
    return [(both[False], both[True]) for both in found.values()]


def _same_place(shorter: str, longer: str) -> bool:
    return longer.startswith(shorter.rpartition("/")[0])


def _read_array(file: Entry) -> np.ndarray:
    """The array in one IDX file, on disk."""
    with unpacked(file) as stream:
        magic = stream.read(4)
        if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in _TYPES or not 1 <= magic[3] <= 4:
            raise UserError(f"it is not an IDX file: it starts with {magic!r}. Copy or download it again.")
        sizes = stream.read(4 * magic[3])
        if len(sizes) < 4 * magic[3]:
            raise UserError("it is cut short within its header. Copy or download it again.")
        shape, dtype = struct.unpack(f">{magic[3]}I", sizes), np.dtype(_TYPES[magic[2]])
        size = math.prod(shape) * dtype.itemsize
        if file.is_gzipped:
            check_expansion(size, file.size)
        elif isinstance(file.source, str) and 0 < size == file.size - stream.tell():
            return np.memmap(file.source, dtype, "r", stream.tell(), shape)
        array = spooled(stream, shape, dtype)
        if stream.read(1):
            raise UserError(f"it holds more than the {shape} values that its header promises. Copy it again.")
        return array
