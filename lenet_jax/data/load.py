"""From a `data` config to a `Dataset`, and from a path to labelled images for a trained model."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np

from lenet_jax.config.data import DataSpec, Preprocessing, absolute
from lenet_jax.config.shapes import pair
from lenet_jax.data import formats
from lenet_jax.data.archives import looking_inside
from lenet_jax.data.audit import Audit
from lenet_jax.data.cache import cached, uncached
from lenet_jax.data.collection import Collection, collect
from lenet_jax.data.dataset import Dataset, Split
from lenet_jax.data.listing import Listing, naming
from lenet_jax.data.named import locate
from lenet_jax.data.readers.npz import from_memory
from lenet_jax.data.scratch import needing_room
from lenet_jax.data.source import Options, Part
from lenet_jax.data.splits import split_rows
from lenet_jax.errors import UserError, located
from lenet_jax.progress import Track, untracked


@dataclass(frozen=True, eq=False)
class Labelled:
    """Images for a trained model to be scored on. Labels index `classes`, which are those that occur in the data."""

    images: np.ndarray  # uint8 [count, height, width, channels], memory-mapped
    labels: np.ndarray  # int32 [count]
    classes: tuple[str, ...]
    numbered: bool  # The data holds bare numbers and no names, as IDX does: they may be positions in a model's classes.
    split: str | None  # `test` or `validation`, if the data has such a split and only that was read.
    notes: tuple[str, ...]  # What was left out.


def load_dataset(spec: DataSpec, track: Track = untracked, arrays: object = None) -> Dataset:
    """Read, split and audit the data. `data.name: arrays` takes it from `arrays`."""
    spec = absolute(spec)
    options = Options(
        name=spec.name,
        size=None if spec.size == "auto" else pair(spec.size),
        channels=None if spec.channels == "auto" else spec.channels,
        fit=spec.fit,
        shape=spec.shape,
        label_column=spec.label_column,
        split=spec.split,
        skip_unreadable=spec.skip_unreadable,
    )
    if (spec.name == "arrays") != (arrays is not None):
        raise UserError(
            f"`data={spec.name}` has no effect when arrays are passed. Remove one of the two."
            if arrays is not None
            else "data: the images were arrays in a Python program. Pass them to `lenet_jax.train(data=...)` again."
        )
    if arrays is None:
        listing = formats.list_data(Path(spec.path) if spec.path else locate(spec.name, track), spec.name)
        collection = _read(listing, options, track)
    else:
        with needing_room(), located("data"):
            collection = uncached(lambda store: collect(from_memory(arrays), options, store, untracked))
    with located(spec.path or "data"):
        return _dataset(collection, spec)


def read_labelled(path: Path | str, preprocessing: Preprocessing, track: Track = untracked) -> Labelled:
    """Read labelled data of any format, fitted for a model. Of data with splits, only the test split is read."""
    size = preprocessing.height, preprocessing.width
    options = Options("any", size, preprocessing.channels, preprocessing.fit, shape=size, for_model=True)
    found = _read(formats.list_data(Path(path).expanduser().absolute(), options.name), options, track)
    split = None if found.parts[0] == Part.TRAIN else str(Part(found.parts[0]))
    return Labelled(found.images, found.labels, tuple(found.classes), found.numbered, split, tuple(found.notes))


def _read(listing: Listing, options: Options, track: Track) -> Collection:
    def build(store: IO[bytes]) -> Collection:
        with looking_inside(listing, track) as inside, naming(listing.root):
            return collect(formats.read(inside, options, track), options, store, track)

    with needing_room():
        return cached(listing, options, build)


def _dataset(collection: Collection, spec: DataSpec) -> Dataset:
    rows = split_rows(collection, spec)
    audit = Audit(collection, rows, weighted=spec.class_weights == "balanced")
    counts = audit.counts[Part.TRAIN]
    weights = counts.sum() / (len(counts) * counts) if audit.weighted else np.ones(len(counts))
    return Dataset(
        classes=tuple(collection.classes),
        train=_split(collection, rows[Part.TRAIN]),
        validation=_split(collection, rows[Part.VALIDATION]) if len(rows[Part.VALIDATION]) else None,
        test=_split(collection, rows[Part.TEST]) if len(rows[Part.TEST]) else None,
        preprocessing=_preprocessing(collection, rows[Part.TRAIN], spec),
        class_weights=weights.astype(np.float32),
        findings=audit.findings(),
        audit=audit,
    )


def _split(collection: Collection, rows: np.ndarray) -> Split:
    labels = collection.labels[rows]
    content = (
        collection.hashes[rows].tobytes() + labels.astype("<i4").tobytes() + ascii(list(collection.classes)).encode()
    )
    names = None if collection.names is None else [collection.names[row] for row in rows.tolist()]
    return Split(collection.images, rows, labels, hashlib.sha256(content).hexdigest()[:16], names)


def _preprocessing(collection: Collection, train: np.ndarray, spec: DataSpec) -> Preprocessing:
    _, height, width, channels = collection.images.shape
    if spec.normalize == "standard":
        mean, square = collection.moments[train].mean(axis=0)
        # A channel that never changes would otherwise be divided by zero.
        scale = 1 / np.sqrt(np.maximum(square - mean**2, 0.01))
        offset = -mean * scale
    else:
        black, white = (0.0, 1.0) if spec.normalize == "unit" else spec.normalize
        scale, offset = np.full(channels, (white - black) / 255), np.full(channels, float(black))
    return Preprocessing(
        height=height,
        width=width,
        channels=1 if channels == 1 else 3,
        fit=spec.fit,
        scale=tuple(scale.tolist()),
        offset=tuple(offset.tolist()),
        cleanup=spec.cleanup,
    )
