"""From a `data` config to a `Dataset`."""

import hashlib
from pathlib import Path
from typing import IO

import numpy as np

from lenet_jax.config.data import GROUP_WORDS, DataSpec
from lenet_jax.config.shapes import pair
from lenet_jax.data import formats
from lenet_jax.data.audit import Audit
from lenet_jax.data.balance import balancing_weights
from lenet_jax.data.cache import cached, uncached
from lenet_jax.data.collection import Collection, collect
from lenet_jax.data.dataset import Dataset, Split
from lenet_jax.data.files.named import locate
from lenet_jax.data.preprocessing import preprocessing_for
from lenet_jax.data.readers.npz import from_memory
from lenet_jax.data.readers.source import Options, Part
from lenet_jax.data.scratch import needing_room
from lenet_jax.data.splits import split_rows
from lenet_jax.errors import UserError, located
from lenet_jax.progress import Track, untracked


def load_dataset(spec: DataSpec, track: Track = untracked, arrays: object = None) -> Dataset:
    """Read, split and audit the data. `data.name: arrays` takes it from `arrays`."""
    options = Options(
        name=spec.name,
        size=None if spec.size == "auto" else pair(spec.size),
        channels=None if spec.channels == "auto" else spec.channels,
        fit=spec.fit,
        shape=spec.shape,
        label_column=spec.label_column,
        image_column=spec.image_column,
        label_pattern=spec.label_pattern,
        group=None if spec.group in GROUP_WORDS else spec.group,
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
        collection = _read(Path(spec.path) if spec.path else locate(spec.name, track), options, track)
    else:
        with needing_room(), located("data"):
            collection = uncached(lambda store: collect(from_memory(arrays), options, store, untracked))
    with located(spec.path or "data"):
        return _dataset(collection, spec)


def _read(path: Path, options: Options, track: Track) -> Collection:
    listing = formats.list_data(path, options.name)

    def build(store: IO[bytes]) -> Collection:
        with formats.opened(listing, options, track) as source:
            return collect(source, options, store, track)

    with needing_room():
        return cached(listing, options, build)


def _dataset(collection: Collection, spec: DataSpec) -> Dataset:
    try:
        rows = split_rows(collection, spec)
    except UserError as error:  # A class may be short only because its files were unreadable.
        raise UserError(f"{error} {collection.skipped_note}".strip()) from None
    audit = Audit(collection, rows, weighted=spec.class_weights == "balanced")
    counts = audit.counts[Part.TRAIN]
    weights = balancing_weights(counts) if audit.weighted else np.ones(len(counts))
    return Dataset(
        classes=tuple(collection.classes),
        train=_split(collection, rows[Part.TRAIN]),
        validation=_split(collection, rows[Part.VALIDATION]) if len(rows[Part.VALIDATION]) else None,
        test=_split(collection, rows[Part.TEST]) if len(rows[Part.TEST]) else None,
        preprocessing=preprocessing_for(collection, rows[Part.TRAIN], spec),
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
