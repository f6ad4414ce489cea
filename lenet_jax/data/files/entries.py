"""A file, whether on disk or in an archive, and what its name says about it."""

import gzip
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, NamedTuple, cast

from lenet_jax.errors import UserError, located

PICTURE_SUFFIXES = frozenset(
    {"png", "jpg", "jpeg", "jpe", "jfif", "bmp", "gif", "tif", "tiff", "webp", "avif", "heic", "heif", "jp2"}
    | {"pbm", "pgm", "ppm", "pnm"}
)
_PICTURE_START = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8|RIFF....WEBP|....ftyp(avif|hei|mif1)", re.DOTALL)
_LITTER = frozenset({"__macosx", "__pycache__", "@eadir", "$recycle.bin", "system volume information", "lost+found"})

# What the standard library's readers raise on a damaged file. `RuntimeError` is for a password or an unknown method.
DAMAGE = (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)


class Entry(NamedTuple):
    """A file. `name` is its path below what the user named, with forward slashes."""

    name: str
    size: int
    source: str | Callable[[], IO[bytes]]  # A path on disk, or what opens an archive's member.

    @property
    def filename(self) -> str:
        """The last part of the name, in lower case."""
        return self.name.rpartition("/")[2].lower()

    def open(self) -> IO[bytes]:
        return open(self.source, "rb") if isinstance(self.source, str) else self.source()  # noqa: PTH123

    def start(self, count: int = 16) -> bytes:
        """The first few bytes, or none if the file cannot be read."""
        try:
            with self.open() as stream:
                return stream.read(count)
        except DAMAGE:
            return b""

    @property
    def is_gzipped(self) -> bool:
        """Browsers unpack a download and keep its name, so the content decides."""
        return self.start().startswith(b"\x1f\x8b")

    @property
    def is_picture(self) -> bool:
        """Whether the file is meant as an image: by its suffix, or by its content if it has no proper suffix."""
        if self.name.rpartition(".")[2].lower() in PICTURE_SUFFIXES:
            return True
        stem, _, suffix = self.filename.rpartition(".")
        return not (stem and suffix.isalpha()) and bool(_PICTURE_START.match(self.start()))


def is_litter(name: str) -> bool:
    """Whether a file or folder of this name is one that systems and notebooks leave behind."""
    return name.startswith((".", "~$")) or name.lower() in _LITTER


@contextmanager
def reading(where: object, *damage: type[Exception]) -> Iterator[None]:
    """Report any failure to read as a `UserError` that names the file. `damage` is what else a library raises."""
    failures: tuple[type[Exception], ...] = (*DAMAGE, *damage)
    with located(where):
        try:
            yield
        except failures as error:
            cause = getattr(error, "strerror", None) or error
            raise UserError(f"cannot read it ({cause}). If it is damaged or cut short, copy it again.") from None


@contextmanager
def unpacked(entry: Entry) -> Iterator[IO[bytes]]:
    """A file's content, gzipped or not."""
    with reading(entry.name), entry.open() as stream:
        yield cast(IO[bytes], gzip.GzipFile(fileobj=stream)) if entry.is_gzipped else stream
