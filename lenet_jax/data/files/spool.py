"""Scratch copies of what can only be read from front to back, such as a tar's members or a table's rows."""

import io
import weakref
from functools import partial
from typing import IO

import numpy as np

from lenet_jax.data.files.entries import Entry
from lenet_jax.data.scratch import append, copy, mapped, pieces, scratch_file


class Spool:
    """Many files in one scratch file, which lasts as long as any of their entries."""

    def __init__(self) -> None:
        self._file = scratch_file()
        self.size = 0
        weakref.finalize(self, self._file.close)

    def add(self, name: str, stream: IO[bytes], size: int) -> Entry:
        """Keep the next `size` bytes of a stream as a file."""
        start = self.size
        copy(stream, self._file, size)
        self.size += size
        return Entry(name, size, partial(self._open, start, size))

    def _open(self, start: int, size: int) -> IO[bytes]:
        return io.BufferedReader(_Part(self._file, start, size))


class _Part(io.RawIOBase):
    """A stretch of an open file, as a file of its own."""

    def __init__(self, file: IO[bytes], start: int, size: int) -> None:
        self._file, self._start, self._size, self._at = file, start, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = max(0, offset + (0, self._at, self._size)[whence])
        return self._at

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        self._file.seek(self._start + min(self._at, self._size))
        content = self._file.read(max(0, min(len(buffer), self._size - self._at)))
        self._file.seek(0, io.SEEK_END)  # Where the spool goes on, which may be with this very content.
        buffer[: len(content)] = content
        self._at += len(content)
        return len(content)


def selected(array: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Some rows of an array, in their order, as an array on disk."""
    wanted, done = np.zeros(len(array), bool), 0
    wanted[rows] = True
    with scratch_file() as file:
        for piece in pieces(array):
            append(file, piece[wanted[done : done + len(piece)]])
            done += len(piece)
        return mapped(file, (len(rows), *array.shape[1:]), array.dtype)
