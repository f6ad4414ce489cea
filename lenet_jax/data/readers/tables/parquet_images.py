"""The images in a Parquet file, copied to disk a few rows at a time."""

import io
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from lenet_jax.data.files.entries import Entry
from lenet_jax.data.files.spool import Spool
from lenet_jax.data.limits import check_expansion
from lenet_jax.data.scratch import PIECE_BYTES, append, mapped, scratch_file
from lenet_jax.errors import UserError
from lenet_jax.progress import Track

_NO_PIXELS = re.compile(r".*(label|tag|class|target|categor|box|embed|feature|_ids?$).*", re.IGNORECASE)
_FEWEST_PIXELS = 16


def image_columns(schema: Any) -> list[list[str]]:
    """Each column that could be the images; or else the numbered columns, together, that could be their pixels."""
    from pyarrow import types

    def holds_files(kind: Any) -> bool:
        if types.is_struct(kind) and kind.get_field_index("bytes") >= 0:
            kind = kind["bytes"].type
        return bool(types.is_binary(kind) or types.is_large_binary(kind) or types.is_binary_view(kind))

    def is_number(kind: Any) -> bool:
        return bool(types.is_integer(kind) or types.is_floating(kind))

    def holds_pixels(kind: Any) -> bool:
        is_list = types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)
        return is_list and (is_number(kind.value_type) or holds_pixels(kind.value_type))

    files = [[field.name] for field in schema if holds_files(field.type)]
    lists = [[field.name] for field in schema if holds_pixels(field.type) and not _NO_PIXELS.fullmatch(field.name)]
    pixels = [field.name for field in schema if is_number(field.type) and re.fullmatch(r"\D*\d+", field.name)]
    return files or lists or ([pixels] if len(pixels) >= _FEWEST_PIXELS else [])


def spooled_images(
    parquet: Any, columns: Sequence[str], file: Entry, spool: Spool, track: Track
) -> np.ndarray | list[Entry]:
    """Image files, which are named `FILE:ROW` from 1, or an array of pixels."""
    metadata = parquet.metadata
    row_bytes = max(file.size, metadata.row_group(0).total_byte_size) / metadata.num_rows
    step = int(np.clip(PIECE_BYTES / row_bytes, 1, 1024))
    files: list[Entry] = []
    first, size = None, 0
    with scratch_file() as store, track(f"Reading {file.filename}", metadata.num_rows) as advance:
        for group in range(metadata.num_row_groups):
            for batch in parquet.iter_batches(step, [group], list(columns), use_threads=False):
                check_expansion(size := size + batch.nbytes, file.size)
                if (pixels := _pixels(batch)) is None:
                    for content in _contents(batch[0]):
                        files.append(spool.add(f"{file.name}:{len(files) + 1}", io.BytesIO(content), len(content)))
                else:
                    first = pixels if first is None else first
                    if pixels.shape[1:] != first.shape[1:]:
                        raise UserError("its lists of pixels differ in length. Give images of one size.")
                    append(store, pixels)
                advance(len(batch))
        return files if first is None else mapped(store, (metadata.num_rows, *first.shape[1:]), first.dtype)


def _contents(column: Any) -> list[bytes]:
    """A row with no bytes gives an empty file, which the decoder reports by its name."""
    return [(value["bytes"] if isinstance(value, dict) else value) or b"" for value in column.to_pylist()]


def _pixels(batch: Any) -> np.ndarray | None:
    """[rows, ...] of numbers, or `None` for image files."""
    import pyarrow.compute

    if batch.num_columns > 1:
        values = np.stack([column.to_numpy(zero_copy_only=False) for column in batch.columns], axis=1)
        return values.astype(np.float32)
    column, shape = batch[0], [len(batch)]
    while hasattr(column.type, "value_type"):
        lengths = pyarrow.compute.list_value_length(column).unique().to_pylist()
        if len(lengths) != 1 or not lengths[0]:
            raise UserError("its lists of pixels differ in length, or are empty. Give images of one size.")
        column, shape = column.flatten(), [*shape, lengths[0]]
    if len(shape) == 1:
        return None
    if column.null_count:
        raise UserError("some pixels are missing. Fill them in, or remove those images.")
    return np.asarray(column.to_numpy()).reshape(shape)
