"""Which reader a set of files needs."""

from dataclasses import replace
from pathlib import Path

from lenet_jax.data.listing import Listing, list_path
from lenet_jax.data.named import NAMED
from lenet_jax.data.readers import cifar, folders, idx, npz, table
from lenet_jax.data.source import Options, Source
from lenet_jax.errors import UserError
from lenet_jax.progress import Track

_READERS = {"folder": folders, "csv": table, "idx": idx, "npz": npz, "cifar10": cifar, "cifar100": cifar}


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


def read(listing: Listing, options: Options, track: Track) -> Source:
    """Read with the reader that `options.name` names, or for `any`, with the one that the files call for."""
    present = _formats_in(listing)
    if options.name == "any":
        if not present:
            raise UserError("found no labelled data. Give class folders, a pixel CSV, IDX files or an npz file.")
        options = replace(options, name=present[0])
    named = NAMED.get(options.name)
    wanted = named.format if named else options.name
    if named and wanted not in present and present[:1] == ["folder"]:  # Such sets are often passed on as pictures.
        wanted = "folder"
    if present and wanted not in present:
        raise UserError(f"this is not data for `data={options.name}`. Use `data={present[0]}`.")
    source = _READERS[wanted].read(listing, options, track)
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


def _formats_in(listing: Listing) -> list[str]:
    """The formats that the files could be, likeliest first."""
    found, pictures = set(), 0
    for file in listing.files:
        if file.is_picture:
            pictures += 1
        elif idx.pair_name(file.filename) is not None:
            found.add("idx")
        elif file.filename.endswith(".npz"):
            found.add("npz")
        elif file.filename.endswith(table.SUFFIXES):
            found.add("csv")
        elif kind := cifar.kind(file.filename):
            found.add(kind)
    others: list[str] = [name for name in ("idx", "cifar10", "cifar100", "npz", "csv") if name in found]
    if not pictures:
        return others
    return ["folder", *others] if 2 * pictures >= len(listing.files) else [*others, "folder"]
