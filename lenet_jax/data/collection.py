"""A source's images, decoded into one array on disk, with all that splitting them needs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import IO

import numpy as np

from lenet_jax.config.data import Depth, Fit
from lenet_jax.data.copies import near_copies
from lenet_jax.data.decoding import Decoded, decode_arrays, decode_files
from lenet_jax.data.files.entries import Entry
from lenet_jax.data.pixels.arrays import as_images
from lenet_jax.data.pixels.fitting import conversion_notes
from lenet_jax.data.readers.labels import index_labels
from lenet_jax.data.readers.source import Block, Options, Source
from lenet_jax.data.scratch import mapped
from lenet_jax.errors import UserError, located
from lenet_jax.progress import Track
from lenet_jax.text import counted, some

_NAMED_SKIPS = 20


@dataclass(frozen=True, eq=False)
class Collection:
    """Decoded images in the order of their source. Every array has a row for each."""

    images: np.ndarray  # uint8 [count, height, width, channels]
    labels: np.ndarray  # int32
    parts: np.ndarray  # int8: the `Part` that the source put it in
    hashes: np.ndarray  # uint64: of its pixels before they were fitted
    moments: np.ndarray  # float64 [count, 2, channels]: the mean of its bytes, and of their squares
    signatures: np.ndarray  # int8 [count, length]
    copies: np.ndarray  # int32: the same for copies and near copies
    subfolders: np.ndarray  # int32: the same for equal names of the subfolder within a class; -1 for none
    column: np.ndarray  # int32: likewise for the column that `data.group` names
    fit: Fit
    range: Sequence[float]
    depth: Depth
    classes: list[str]
    names: list[str] | None  # Paths, if the images were files.
    notes: Sequence[str]
    skipped: Sequence[str]  # Each unreadable file, and why.

    @property
    def skipped_note(self) -> str:
        """A sentence on the unreadable files, or nothing."""
        count = counted(len(self.skipped), "unreadable file")
        return f"Skipped {count} ({some(self.skipped, _NAMED_SKIPS)})." if self.skipped else ""

    def resolved(self, options: Options) -> Options:
        """The options that made this, with the choices that they left to the data filled in."""
        _, height, width, channels = self.images.shape
        by = options.range or (self.range[0], self.range[1])
        return replace(options, size=(height, width), channels=channels, fit=self.fit, range=by)


def collect(source: Source, options: Options, store: IO[bytes], track: Track) -> Collection:
    """Decode a source into the empty file `store`."""
    blocks = [_shaped(block, options) for block in sorted(source.blocks, key=lambda block: block.part)]
    classes, labels = index_labels(blocks, source.names)
    parts = np.concatenate([np.full(len(block.images), block.part, np.int8) for block in blocks])
    files = [file for block in blocks if not isinstance(block.images, np.ndarray) for file in block.images]
    if files:
        decoded = decode_files(files, parts == parts[0], options, store, track)
    else:
        decoded = decode_arrays([(block.where, np.asarray(block.images)) for block in blocks], options, store, track)
    skipped = _unreadable(files, decoded, options)
    kept = np.delete(np.arange(len(labels)), list(decoded.errors)) if skipped else slice(None)
    hashes, signatures, labels, fitter = decoded.hashes[kept], decoded.signatures[kept], labels[kept], decoded.fitter
    copies = (
        near_copies(hashes, signatures, labels) if options.near_copies else np.unique(hashes, return_inverse=True)[1]
    )
    return Collection(
        images=mapped(store, (len(labels), *fitter.shape)),
        labels=labels,
        parts=parts[kept],
        hashes=hashes,
        moments=decoded.moments[kept],
        signatures=signatures,
        copies=copies.astype(np.int32),
        subfolders=_numbered(blocks, "subfolders")[kept],
        column=_numbered(blocks, "groups")[kept],
        fit=fitter.fit,
        range=fitter.scale.range,
        depth=fitter.scale.depth,
        classes=list(classes),
        names=[file.name for row, file in enumerate(files) if row not in decoded.errors] if files else None,
        notes=[*source.notes, *conversion_notes(decoded.conversions)],
        skipped=skipped,
    )


def _shaped(block: Block, options: Options) -> Block:
    if not isinstance(block.images, np.ndarray):
        return block
    with located(block.where):
        return replace(block, images=as_images(block.images, options.shape))


def _numbered(blocks: Sequence[Block], field: str) -> np.ndarray:
    """A number for each image's name in a field of its block, or -1 if it has none."""
    numbers, found = {"": -1}, []
    for block in blocks:
        if (names := getattr(block, field)) is None:
            found.append(np.full(len(block.images), -1))
        else:
            found.append(np.array([numbers.setdefault(name, len(numbers) - 1) for name in names.tolist()]))
    return np.concatenate(found).astype(np.int32)


def _unreadable(files: Sequence[Entry], decoded: Decoded, options: Options) -> list[str]:
    """A line for each unreadable file, if they may be skipped."""
    if not decoded.errors:
        return []
    from lenet_jax.data.pixels.decode import MissingDecoderError

    for index, error in decoded.errors.items():
        if isinstance(error, MissingDecoderError):
            raise UserError(f"{files[index].name}: {error}")
    # While some files are damaged, the others have only been held to a guess at the channels and the range.
    damaged = {index: error for index, error in decoded.errors.items() if not decoded.originals[index, 0]}
    errors = decoded.errors if options.skip_unreadable else damaged or decoded.errors
    lines = [f"{files[index].name}: {error}" for index, error in errors.items()]
    if options.skip_unreadable and len(errors) < len(files):
        return lines
    raise unreadable_error(lines, may_skip=not options.skip_unreadable)


def unreadable_error(lines: Sequence[str], may_skip: bool = True) -> UserError:
    """The refusal that lists every unreadable file."""
    listed = "".join(f"\n  {line}" for line in lines)
    skipping = ", or add `data.skip_unreadable=true`" if may_skip else ""
    return UserError(f"cannot read {counted(len(lines), 'file')}:{listed}\nRepair or remove each{skipping}.")
