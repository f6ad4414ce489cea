"""Which reader a set of files needs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from lenet_jax.data.files.archives import looking_inside
from lenet_jax.data.files.entries import Entry
from lenet_jax.data.files.listing import Listing, list_path, naming
from lenet_jax.data.files.named import NAMED
from lenet_jax.data.readers import cifar, folders, idx, npz, table
from lenet_jax.data.readers.source import Options, Source
from lenet_jax.errors import UserError
from lenet_jax.progress import Track

# Where files of several formats lie together, the first here is the likeliest to be the data.
READERS = {"idx": idx, "cifar10": cifar, "cifar100": cifar, "npz": npz, "csv": table, "folder": folders}


def array_format(filename: str) -> str | None:
    """The format of a file that holds many images, by its name in lower case."""
    if idx.pair_name(filename) is not None:
        return "idx"
    if filename.endswith(".npz"):
        return "npz"
    return "csv" if filename.endswith(table.SUFFIXES) else cifar.kind(filename)


def list_data(path: Path, name: str) -> Listing:
    """The files that `path` stands for: with an IDX file, its other half; with a named set, its archive."""
    if name in NAMED:
        for archive in NAMED[name].files:
            if len(NAMED[name].files) == 1 and (path / archive).is_file():
                return list_path(path / archive)
    listing = list_path(path)
    if path.is_file() and (pair := idx.pair_name(path.name)) is not None:
        for other in path.parent.iterdir():
            if other != path and other.is_file() and idx.pair_name(other.name) == pair:
                listing.add(other.name, str(other))
    return listing


@contextmanager
def opened(listing: Listing, options: Options, track: Track) -> Iterator[Source]:
    """The labelled images, readable until the block ends. With `options.name` as `any`, the files choose the reader."""
    with looking_inside(listing, track) as inside, naming(listing.root):
        yield _read(inside, options, track)


def _read(listing: Listing, options: Options, track: Track) -> Source:
    present = _formats_in(listing.files)
    if options.name == "any":
        if not present:
            raise UserError("found no labelled data. Give class folders, a pixel CSV, IDX files or an npz file.")
        options = replace(options, name=present[0])
    named = NAMED.get(options.name)
    wanted = named.format if named else options.name
    if named and wanted not in present and present[:1] == ["folder"]:  # Such sets are often passed on as pictures.
        wanted = "folder"
    if options.name == "emnist" and wanted not in present and "csv" in present:
        wanted = "csv"
    if present and wanted not in present:
        raise UserError(f"this is not data for `data={options.name}`. Use `data={present[0]}`.")
    source = READERS[wanted].read(listing, options, track)
    if named and wanted == "folder" and not _could_be(options.name, source):
        raise UserError(f"these folders are not a copy of `data={options.name}`. Use `data=folder`.")
    if named and not options.for_model and len({block.part for block in source.blocks}) < 2:
        raise UserError(f"it holds only the {source.blocks[0].part} files of `{options.name}`. Add the others.")
    if named and named.classes and wanted == named.format:
        return replace(source, names=dict(enumerate(named.classes)))
    return source


def _could_be(name: str, source: Source) -> bool:
    """`data.path=photos` alone means `data=mnist`, whose model would clean photos up as if they were digits."""
    has_splits = len({block.part for block in source.blocks}) > 1
    return has_splits and (name != "mnist" or all(map(str.isdecimal, source.blocks[0].labels)))


def _formats_in(files: list[Entry]) -> list[str]:
    """The formats that the files could be, likeliest first."""
    rest = [file for file in files if not file.is_picture]
    found = {array_format(file.filename) for file in rest}
    others = [name for name in READERS if name in found]
    if len(rest) == len(files):
        return others
    return ["folder", *others] if 2 * len(rest) <= len(files) else [*others, "folder"]
