"""The files at a path, without the litter."""

import gc
import hashlib
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from lenet_jax.data.files.entries import Entry, is_litter, reading
from lenet_jax.data.limits import check_depth, check_files
from lenet_jax.errors import UserError

_USUAL_PICTURES = (".png", ".jpg", ".jpeg", ".JPG", ".JPEG")


@dataclass
class Listing:
    """The files and folders below `root`, by their relative names."""

    root: Path
    files: list[Entry] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    litter: list[str] = field(default_factory=list)
    stamps: list[str] = field(default_factory=list)  # One for each file on disk, in their order.
    is_lone_table: bool = False  # The root is a table of files, and the others are the pictures around it.

    @cached_property
    def signature(self) -> str:
        """Changes whenever a file is added, removed, renamed or written."""
        return digest("\0".join(sorted(self.stamps) + sorted(self.folders) + sorted(self.litter)))

    @property
    def pictures(self) -> list[Entry]:
        return self._sorted_out[True]

    @property
    def others(self) -> list[Entry]:
        """The files that are no pictures."""
        return self._sorted_out[False]

    @cached_property
    def _sorted_out(self) -> dict[bool, list[Entry]]:
        """Not to be asked for until the listing is complete."""
        found: dict[bool, list[Entry]] = {True: [], False: []}
        for file in self.files:
            found[file.name.endswith(_USUAL_PICTURES) or file.is_picture].append(file)
        return found

    def advice_to_give(self, name: str) -> str:
        """A sentence that says how to read only one of the files or folders."""
        if self.root.is_dir() and (self.root / name).exists():
            return f"Give the path `{self.root / name}`."
        return f"Unpack it, and give the path of `{name}`."

    def add(self, name: str, path: str, child: os.DirEntry[str] | None = None) -> None:
        """Add a file on disk. `child` is the same file, if it came from listing its folder."""
        try:
            found = child.stat() if child else os.stat(path)  # noqa: PTH116
        except OSError:  # A broken link stays in the list, to be reported if it should have been an image.
            self.files.append(Entry(name, 0, path))
            self.stamps.append(name)
        else:
            self.files.append(Entry(name, found.st_size, path))
            # The change time gives away an edit that put the modification time back.
            self.stamps.append(f"{name} {found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}")


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Start the message of any `UserError` with the path, once: a reader has already named a lone file."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{path}: {without_name(error, path)}") from None


@contextmanager
def in_bulk() -> Iterator[None]:
    """Pause the search for garbage, which would go through millions of entries and rows again and again."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def without_name(error: UserError, path: Path) -> str:
    """An error's message, less the path or the file's name that it starts with."""
    return str(error).removeprefix(f"{path}: ").removeprefix(f"{path.name}: ")


def digest(text: str) -> str:
    """A short hash that can name a file."""
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:20]


def list_path(path: Path) -> Listing:
    """A lone file, or every file in a folder at any depth. An archive is listed as the one file that it is."""
    listing = Listing(path)
    with reading(path), in_bulk():
        if path.is_dir():
            _walk(listing, path, "", frozenset())
        elif path.is_file():
            listing.add(path.name, str(path))
        else:
            raise UserError("there is no such file or folder. Check the path.")
    return listing


def _walk(listing: Listing, folder: Path, prefix: str, above: frozenset[Path]) -> None:
    real = folder.resolve()
    # A link back up would never end, and the plots of earlier runs are not a class.
    if real in above or (prefix and real == Path("outputs").resolve()):
        return
    check_depth(prefix)
    check_files(len(listing.files))
    if prefix:
        listing.folders.append(prefix[:-1])
    start, subfolders = os.path.join(folder, ""), []  # noqa: PTH118 - a `Path` for each file would slow every load
    with _children(folder) as children:
        for child in children:
            name = child.name
            if is_litter(name):
                listing.litter.append(prefix + name)
            elif child.is_file() or not (folder / name).exists():
                listing.add(prefix + name, start + name, child)
            elif child.is_dir():
                subfolders.append(name)
            else:  # A pipe or a device, which might never answer.
                listing.litter.append(prefix + name)
    for name in subfolders:
        _walk(listing, folder / name, f"{prefix}{name}/", above | {real})


@contextmanager
def _children(folder: Path) -> Iterator[Iterator[os.DirEntry[str]]]:
    """Where it can, this lists an open folder, so that the system need not follow the whole path for each file."""
    with ExitStack() as stack:
        try:
            if os.scandir in os.supports_fd:
                stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
                children = stack.enter_context(os.scandir(descriptor))
            else:
                children = stack.enter_context(os.scandir(folder))
        except OSError as error:
            raise UserError(f"cannot list `{folder}` ({error.strerror}). Check its permissions.") from None
        yield children
