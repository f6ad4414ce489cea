"""CIFAR's binary format: each record is its labels, then the red, green and blue planes of a 32x32 image."""

import re

import numpy as np

from lenet_jax.data.files.entries import Entry, reading
from lenet_jax.data.files.listing import Listing
from lenet_jax.data.readers.source import Block, Options, Source, part_of_file
from lenet_jax.data.scratch import spooled
from lenet_jax.errors import UserError
from lenet_jax.progress import Track

_PIXELS = 3 * 32 * 32
_FILES = {"cifar10": r"(data_batch_\d+|test_batch)\.bin", "cifar100": r"(train|test)\.bin"}
_CLASS_FILES = {"cifar10": "batches.meta.txt", "cifar100": "fine_label_names.txt"}
_CIFAR10_CLASSES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")


def kind(filename: str) -> str | None:
    """Which of the two sets a file of this name belongs to."""
    return next((name for name, pattern in _FILES.items() if re.fullmatch(pattern, filename)), None)


def claims(filename: str) -> bool:
    return kind(filename) is not None


def read(listing: Listing, options: Options, track: Track) -> Source:
    """Read CIFAR-10, or CIFAR-100 with its fine labels."""
    files = sorted((file for file in listing.files if kind(file.filename) == options.name), key=lambda file: file.name)
    if not files:
        example = "data_batch_1.bin" if options.name == "cifar10" else "train.bin"
        raise UserError(f"found no file such as `{example}`. Get the binary version; the pickled one is never loaded.")
    if len({file.filename for file in files}) < len(files):
        raise UserError("it holds more than one copy of the data. Give the folder of one.")
    names: tuple[str, ...] = _CIFAR10_CLASSES if options.name == "cifar10" else ()
    for file in listing.files:
        if file.filename == _CLASS_FILES[options.name]:
            with reading(file.name), file.open() as stream:
                names = tuple(stream.read(2**16).decode().split())
    return Source([_block(file) for file in files], dict(enumerate(names)))


def read_images(file: Entry, options: Options, track: Track) -> dict[str, np.ndarray]:
    """A file's images."""
    return {"": np.asarray(_block(file).images)}


def _block(file: Entry) -> Block:
    label_bytes = 1 if kind(file.filename) == "cifar10" else 2  # CIFAR-100's are the coarse label, then the fine one.
    record = label_bytes + _PIXELS
    with reading(file.name), file.open() as stream:
        if not file.size or file.size % record:
            raise UserError(f"its {file.size:,} bytes are not whole records of {record:,}. Copy or download it again.")
        records = spooled(stream, (file.size // record, record))
    images = records[:, label_bytes:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
    return Block(file.name, part_of_file(file.filename), images, records[:, label_bytes - 1])
