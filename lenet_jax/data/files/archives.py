"""The files in a zip or a tar. No member is ever written under its own name."""

import io
import posixpath
import re
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import IO

from lenet_jax.data.files.entries import Entry, is_litter, reading
from lenet_jax.data.files.listing import Listing, naming
from lenet_jax.data.files.spool import Spool
from lenet_jax.data.limits import MAX_ARCHIVE_DEPTH, check_depth, check_expansion, check_files
from lenet_jax.errors import UserError
from lenet_jax.progress import Track

_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz")
_UTF8_FLAG = 0x800
_OPEN_ZIPS = 100


def is_archive(path: Path) -> bool:
    """Whether a path names a zip or a tar."""
    return path.name.lower().endswith(_SUFFIXES) and path.is_file()


@contextmanager
def looking_inside(listing: Listing, track: Track, unless: Callable[[Entry], bool] | None = None) -> Iterator[Listing]:
    """The listing with its archives as folders of their members, which are readable until the block ends.

    Archives stay shut if the files beside them are the data: pictures in several folders, or any that `unless` picks.
    """
    with closing(_Unpacker(sum(file.size for file in listing.others), track)) as unpacker:
        depth = int(is_archive(listing.root))
        if depth:
            with reading(listing.root):
                listing = unpacker.members(listing.root, listing.files[0])
        with naming(listing.root):
            while archives := _worth_opening(listing, unless):
                if (depth := depth + 1) > MAX_ARCHIVE_DEPTH:
                    limit = f"the limit of {MAX_ARCHIVE_DEPTH} archives within each other"
                    raise UserError(f"`{archives[0].name}` is past {limit}. Unpack them.")
                listing = _with_members(listing, archives, unpacker)
        yield listing


def _worth_opening(listing: Listing, unless: Callable[[Entry], bool] | None) -> list[Entry]:
    archives = [file for file in listing.others if file.name.lower().endswith(_SUFFIXES)]
    if not archives or listing.is_lone_table:
        return []
    if len({file.name.rpartition("/")[0] for file in listing.pictures}) > 1:
        return []
    if unless and any(map(unless, listing.others)):
        return []
    folders = set(listing.folders)
    return sorted((file for file in archives if _folder_for(file) not in folders), key=lambda file: file.name)


def _folder_for(archive: Entry) -> str:
    return archive.name[: -max(len(suffix) for suffix in _SUFFIXES if archive.filename.endswith(suffix))]


def _with_members(listing: Listing, archives: list[Entry], unpacker: "_Unpacker") -> Listing:
    """Put each archive's members in a folder of its name, unless they have been unpacked already."""
    opened = {archive.name for archive in archives}
    files = [file for file in listing.files if file.name not in opened]
    result = Listing(listing.root, files, [*listing.folders], [*listing.litter])
    loose = {(file.filename, file.size) for file in files}
    for archive in archives:
        with reading(archive.name):
            inside = unpacker.members(listing.root, archive)
        if 2 * sum((file.filename, file.size) in loose for file in inside.files) > len(inside.files):
            result.litter.append(archive.name)
            continue
        folder = _folder_for(archive)
        above, _, own = folder.rpartition("/")
        has_own_folder = all(file.name.startswith(f"{own}/") for file in inside.files)
        prefix = f"{above if has_own_folder else folder}/".lstrip("/")
        result.files += [file._replace(name=prefix + file.name) for file in inside.files]
        result.folders += [prefix + name for name in inside.folders]
        result.litter += [prefix + name for name in inside.litter]
        check_files(len(result.files))
    return result


class _Unpacker:
    """Opens archives, and holds all of them together to the limit on expansion."""

    def __init__(self, packed: int, track: Track) -> None:
        self._packed, self._unpacked, self._track = packed, 0, track
        self._zips: dict[Entry, tuple[zipfile.ZipFile, IO[bytes]]] = {}

    @cached_property
    def _spool(self) -> Spool:
        return Spool()

    def close(self) -> None:
        while self._zips:
            self._zips.popitem()[1][1].close()

    def members(self, root: Path, archive: Entry) -> Listing:
        listing = Listing(root)
        if not archive.filename.endswith(".zip"):
            self._list_tar(archive, listing)
        elif isinstance(archive.source, str):
            self._list_zip(archive, listing)
        else:  # Going back in a zip's member unpacks it from its start again.
            with archive.open() as stream:
                self._list_zip(self._spool.add(archive.name, stream, archive.size), listing)
        return listing

    def _zip(self, archive: Entry) -> zipfile.ZipFile:
        """There may be more archives than a process may keep open."""
        if archive not in self._zips:
            if len(self._zips) >= _OPEN_ZIPS:
                self._zips.pop(next(iter(self._zips)))[1].close()
            with ExitStack() as stack:
                stream = stack.enter_context(archive.open())
                self._zips[archive] = zipfile.ZipFile(stream), stream
                stack.pop_all()
        return self._zips[archive][0]

    def _open_member(self, archive: Entry, member: zipfile.ZipInfo) -> IO[bytes]:
        return self._zip(archive).open(member)

    def _list_zip(self, archive: Entry, listing: Listing) -> None:
        members = self._zip(archive).infolist()
        self._unpacked += sum(member.file_size for member in members)
        check_expansion(self._unpacked, self._packed)
        for member in members:
            name = member.filename
            if not member.flag_bits & _UTF8_FLAG:
                with suppress(UnicodeError):  # macOS writes UTF-8 names without saying so.
                    name = name.encode("cp437").decode()
            if tidy := _admit(listing, name, is_folder=name.endswith(("/", "\\"))):
                listing.files.append(Entry(tidy, member.file_size, partial(self._open_member, archive, member)))

    def _list_tar(self, archive: Entry, listing: Listing) -> None:
        """Unpack into the scratch file, because a compressed tar can only be read from front to back."""
        files, links, done = {}, {}, 0
        with (
            archive.open() as file,
            tarfile.open(fileobj=file, encoding="utf-8") as tar,
            self._track(f"Unpacking {archive.name}", archive.size) as advance,
        ):
            while member := tar.next():
                tar.members.clear()  # type: ignore[attr-defined]  # It would keep every header.
                check_expansion(max(member.offset_data, self._unpacked) + member.size, self._packed)
                name = _admit(listing, member.name, member.isdir())
                if name and member.isfile() and (stream := tar.extractfile(member)):
                    files[name] = self._spool.add(name, stream, member.size)
                    self._unpacked += member.size
                elif name:
                    start = posixpath.dirname(name) if member.issym() else ""
                    links[name] = posixpath.normpath(posixpath.join(start, member.linkname))
                advance(file.tell() - done)
                done = file.tell()
            _check_end(tar, archive.size)
        missing = Entry("", 0, io.BytesIO)
        listing.files = [*files.values(), *(files.get(to, missing)._replace(name=name) for name, to in links.items())]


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
