"""A source's images, decoded into one array on disk, with all that splitting them needs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import IO

import numpy as np

from lenet_jax.config.shapes import Shape
from lenet_jax.data.files.entries import Entry
from lenet_jax.data.pixels.arrays import as_images, white_level
from lenet_jax.data.pixels.fitting import Fitted, Fitter
from lenet_jax.data.pixels.sizing import choose_shape
from lenet_jax.data.readers.labels import index_labels
from lenet_jax.data.readers.source import Block, Options, Source
from lenet_jax.data.scratch import append, check_room, mapped
from lenet_jax.errors import UserError, located
from lenet_jax.progress import Track
from lenet_jax.text import counted, some

_SAMPLE = 16
_NAMED_SKIPS = 20


@dataclass(frozen=True, eq=False)
class Collection:
    """Decoded images in the order of their source. Every array has a row for each."""

    images: np.ndarray  # uint8 [count, height, width, channels]
    labels: np.ndarray  # int32
    parts: np.ndarray  # int8: the `Part` that the source put it in
    hashes: np.ndarray  # uint64: of its pixels before they were fitted
    moments: np.ndarray  # float64 [count, 2, channels]: the mean of its bytes, and of their squares
    classes: list[str]
    names: list[str] | None  # Paths, if the images were files.
    notes: Sequence[str]
    skipped: Sequence[str]  # Each unreadable file, and why.

    @property
    def skipped_note(self) -> str:
        """A sentence on the unreadable files, or nothing."""
        count = counted(len(self.skipped), "unreadable file")
        return f"Skipped {count} ({some(self.skipped, _NAMED_SKIPS)})." if self.skipped else ""


@dataclass(frozen=True)
class _Written:
    shape: Shape
    hashes: np.ndarray
    moments: np.ndarray
    originals: np.ndarray  # Also has a row, of zeros, for each unreadable file.
    errors: dict[int, UserError]


def collect(source: Source, options: Options, store: IO[bytes], track: Track) -> Collection:
    """Decode a source into the empty file `store`."""
    blocks = [_shaped(block, options) for block in sorted(source.blocks, key=lambda block: block.part)]
    classes, labels = index_labels(blocks, source.names)
    parts = np.concatenate([np.full(len(block.images), block.part, np.int8) for block in blocks])
    files = [file for block in blocks if not isinstance(block.images, np.ndarray) for file in block.images]
    if files:
        written = _write_files(files, parts == parts[0], options, store, track)
    else:
        written = _write_arrays(blocks, options, store, track)
    skipped = _unreadable(files, written.errors, options)
    kept = written.originals[:, 0] > 0
    return Collection(
        images=mapped(store, (int(kept.sum()), *written.shape)),
        labels=labels[kept],
        parts=parts[kept],
        hashes=written.hashes,
        moments=written.moments,
        classes=list(classes),
        names=[file.name for file, keep in zip(files, kept, strict=True) if keep] if files else None,
        notes=source.notes,
        skipped=skipped,
    )


def _shaped(block: Block, options: Options) -> Block:
    if not isinstance(block.images, np.ndarray):
        return block
    with located(block.where):
        return replace(block, images=as_images(block.images, options.shape))


def _write_arrays(blocks: Sequence[Block], options: Options, store: IO[bytes], track: Track) -> _Written:
    arrays = [np.asarray(block.images) for block in blocks]
    fitter = Fitter(choose_shape(np.array([arrays[0].shape[1:]]), options.size, options.channels), options.fit)
    whites = []
    for block, array in zip(blocks, arrays, strict=True):
        with located(block.where):
            whites.append(white_level(array))
    batches = chain.from_iterable(fitter.arrays(array, white) for array, white in zip(arrays, whites, strict=True))
    return _write(batches, sum(map(len, arrays)), fitter.shape, store, track)


def _write_files(
    files: Sequence[Entry], deciding: np.ndarray, options: Options, store: IO[bytes], track: Track
) -> _Written:
    """Guess the shape from a sample, which saves opening every file twice, and start again if the rest disagree."""
    from lenet_jax.data.pixels.parallel import fit_files

    sample = [] if options.size and options.channels else files[: deciding.sum() : -(-deciding.sum() // _SAMPLE)]
    originals = [batch.originals for batch in fit_files(sample, Fitter(Shape(1, 1, 1), "stretch"))]
    guess = choose_shape(np.concatenate([np.zeros((1, 3), np.int32), *originals]), options.size, options.channels)
    written = _write(fit_files(files, Fitter(guess, options.fit)), len(files), guess, store, track)
    _unreadable(files, written.errors, options)
    if (shape := choose_shape(written.originals[deciding], options.size, options.channels)) == guess:
        return written
    store.seek(0)
    store.truncate()
    return _write(fit_files(files, Fitter(shape, options.fit)), len(files), shape, store, track)


def _write(batches: Iterable[Fitted], count: int, shape: Shape, store: IO[bytes], track: Track) -> _Written:
    check_room(store, count * shape.size)
    hashes, moments, originals, done = [], [], [], 0
    errors: dict[int, UserError] = {}
    with track(f"Decoding {counted(count, 'image')}", count) as advance:
        for batch in batches:
            readable = batch.originals[:, 0] > 0 if batch.errors else slice(None)
            append(store, batch.pixels[readable])
            hashes.append(batch.hashes[readable])
            moments.append(_moments(batch.pixels[readable]))
            originals.append(batch.originals)
            errors |= {done + index: error for index, error in batch.errors.items()}
            done += len(batch.pixels)
            advance(len(batch.pixels))
    return _Written(shape, np.concatenate(hashes), np.concatenate(moments), np.concatenate(originals), errors)


def _moments(images: np.ndarray) -> np.ndarray:
    count, height, width, channels = images.shape
    planes = np.moveaxis(images, 3, 1).astype(np.uint16, order="C").reshape(count, channels, height * width)
    exact = np.uint32 if height * width <= 2**16 else np.uint64  # The narrower type sums twice as fast.
    return np.stack([planes.sum(2, exact), np.square(planes).sum(2, exact)], axis=1) / (height * width)


def _unreadable(files: Sequence[Entry], errors: dict[int, UserError], options: Options) -> list[str]:
    """A line for each unreadable file, if they may be skipped."""
    if not errors:
        return []
    from lenet_jax.data.pixels.decode import MissingDecoderError

    for index, error in errors.items():
        if isinstance(error, MissingDecoderError):
            raise UserError(f"{files[index].name}: {error}")
    lines = [f"{files[index].name}: {error}" for index, error in errors.items()]
    if options.skip_unreadable and len(errors) < len(files):
        return lines
    raise unreadable_error(lines, may_skip=not options.skip_unreadable)


def unreadable_error(lines: Sequence[str], may_skip: bool = True) -> UserError:
    """The refusal that lists every unreadable file."""
    listed = "".join(f"\n  {line}" for line in lines)
    skipping = ", or add `data.skip_unreadable=true`" if may_skip else ""
    return UserError(f"cannot read {counted(len(lines), 'file')}:{listed}\nRepair or remove each{skipping}.")
