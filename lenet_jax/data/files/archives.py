"""The files in a zip or a tar. No member is ever written under its own name."""

import io
import posixpath
import re
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO

from lenet_jax.data.files.entries import Entry, is_litter, reading
from lenet_jax.data.files.listing import Listing
from lenet_jax.data.limits import MAX_FILE_BYTES, check_depth, check_expansion, check_files
from lenet_jax.data.scratch import copy, scratch_file
from lenet_jax.errors import UserError
from lenet_jax.progress import Track

_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz")
_UTF8_FLAG = 0x800


def is_archive(path: Path) -> bool:
    """Whether a path names a zip or a tar."""
    return path.name.lower().endswith(_SUFFIXES) and path.is_file()


@contextmanager
def looking_inside(listing: Listing, track: Track) -> Iterator[Listing]:
    """The members of an archive, readable until the block ends. Any other listing is given back as it is."""
    path = listing.root
    if not is_archive(path):
        yield listing
    elif path.suffix.lower() == ".zip":
        with reading(path):
            archive = zipfile.ZipFile(path)
        with archive:
            yield _list_zip(path, archive)
    else:
        with scratch_file() as spool:
            yield _list_tar(path, spool, track)


def _list_zip(path: Path, archive: zipfile.ZipFile) -> Listing:
    listing = Listing(path)
    with reading(path):
        check_expansion(sum(member.file_size for member in archive.infolist()), path.stat().st_size)
        for member in archive.infolist():
            name = member.filename
            if not member.flag_bits & _UTF8_FLAG:
                with suppress(UnicodeError):  # macOS writes UTF-8 names without saying so.
                    name = name.encode("cp437").decode()
            if tidy := _admit(listing, name, is_folder=name.endswith(("/", "\\"))):
                listing.files.append(Entry(tidy, member.file_size, partial(archive.open, member)))
    return listing


def _list_tar(path: Path, spool: IO[bytes], track: Track) -> Listing:
    """Unpack into one scratch file, because a compressed tar can only be read from front to back."""
    listing, files, links = Listing(path), {}, {}
    size, done = path.stat().st_size, 0
    with (
        reading(path),
        path.open("rb") as file,
        tarfile.open(fileobj=file, encoding="utf-8") as archive,
        track(f"Unpacking {path.name}", size) as advance,
    ):
        while member := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # It would keep every header.
            check_expansion(max(member.offset_data, spool.tell()) + member.size, size)
            name = _admit(listing, member.name, member.isdir())
            if name and member.isfile() and (stream := archive.extractfile(member)):
                files[name] = Entry(name, member.size, partial(_read_back, spool, spool.tell(), member.size))
                copy(stream, spool, member.size)
            elif name:
                start = posixpath.dirname(name) if member.issym() else ""
                links[name] = posixpath.normpath(posixpath.join(start, member.linkname))
            advance(file.tell() - done)
            done = file.tell()
        _check_end(archive, size)
    missing = Entry("", 0, io.BytesIO)
    listing.files = [*files.values(), *(files.get(to, missing)._replace(name=name) for name, to in links.items())]
    return listing


def _check_end(archive: tarfile.TarFile, size: int) -> None:
    """`tarfile` takes a damaged header for the end, and stops before a compressed file's checksum."""
    stream, total = archive.fileobj, archive.offset
    assert stream is not None
    if stream.tell() != total + tarfile.BLOCKSIZE:
        raise UserError("it is cut short. Copy or download it again.")
    while rest := stream.read(2**20):
        check_expansion(total := total + len(rest), size)
        if rest.strip(b"\0"):
            raise UserError("it is damaged part of the way through. Copy or download it again.")


def _read_back(spool: IO[bytes], offset: int, size: int) -> IO[bytes]:
    if size > MAX_FILE_BYTES:
        raise ValueError(f"it is past the limit of {MAX_FILE_BYTES:,} bytes for a member of a tar, so unpack it first")
    spool.seek(offset)
    return io.BytesIO(spool.read(size))


def _admit(listing: Listing, name: str, is_folder: bool) -> str | None:
    """Note a member's place, and give its tidy name if it is a file to keep."""
    parts = [part for part in re.split(r"[/\\]", name) if part not in ("", ".")]
    if ".." in parts or re.match(r"[/\\]|[A-Za-z]:[/\\]", name):
        raise UserError(f"its member `{name}` points outside the archive. Pack it again with relative paths.")
    name = "/".join(parts)
    check_depth(name)
    check_files(len(listing.files) + len(listing.folders) + len(listing.litter))
    if any(map(is_litter, parts)):
        listing.litter += [] if is_folder else [name]
    elif is_folder:
        listing.folders += [name] if name else []
    else:
        return name
    return None
