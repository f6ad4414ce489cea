"""A run's `.npz` files, with a format version and no pickles."""

import io
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from lenet_jax.files import write_whole
from lenet_jax.results.stored import FORMAT_VERSION, check_version, reading

MAX_ARCHIVE_BYTES = 2**31


def write_npz(path: Path, arrays: Mapping[str, Any]) -> None:
    buffer = io.BytesIO()
    np.savez(buffer, format_version=FORMAT_VERSION, **arrays)
    write_whole(path, buffer.getvalue())


@contextmanager
def open_npz(path: Path) -> Iterator[tuple[set[str], Callable[[str], np.ndarray]]]:
    """The names of the file's arrays, and the function that reads one. Errors in the block are taken as damage."""
    with reading(path, zipfile.BadZipFile, limit=MAX_ARCHIVE_BYTES), zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_ARCHIVE_BYTES:
            raise ValueError(f"it expands past the limit of {MAX_ARCHIVE_BYTES:,} bytes")

        def array(name: str) -> np.ndarray:
            # Read to its end, so that the member's checksum is tested.
            return np.lib.format.read_array(io.BytesIO(archive.read(f"{name}.npy")), allow_pickle=False)

        check_version(path, array("format_version").item())
        yield {name.removesuffix(".npy") for name in archive.namelist()}, array
