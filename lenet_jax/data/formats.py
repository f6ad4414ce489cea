"""Which reader a set of files needs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from lenet_jax.config.data import FORMATS
from lenet_jax.data import readers
from lenet_jax.data.files.archives import looking_inside
from lenet_jax.data.files.entries import Entry
from lenet_jax.data.files.listing import Listing, list_path, naming
from lenet_jax.data.files.named import NAMED
from lenet_jax.data.readers import cifar, csv, folder, idx, npz, parquet
from lenet_jax.data.readers.pictures.by_folders import FOLDERS
from lenet_jax.data.readers.pictures.file_tables import SUFFIXES as TABLE_SUFFIXES
from lenet_jax.data.readers.pictures.lone_table import list_with_images
from lenet_jax.data.readers.source import Options, Source
from lenet_jax.data.readers.unfit import lists_images, no_images_error, unsupported
from lenet_jax.errors import UserError
from lenet_jax.progress import Track

READERS = {"cifar10": cifar, "cifar100": cifar} | {
    name: import_module(f"{readers.__name__}.{name}") for name in FORMATS
}
_TABLES = ("csv", "parquet")  # Formats whose files may list image files, in place of holding images.
_SAMPLE = 20


def array_format(filename: str) -> str | None:
    """The format of a file that holds many images, by its name in lower case."""
    return cifar.kind(filename) or next((name for name, reader in READERS.items() if reader.claims(filename)), None)


def list_data(path: Path, name: str) -> Listing:
    """The files that `path` stands for: a table with its images, images with their labels, a named set's archive."""
    if name in NAMED:
        for archive in NAMED[name].files:
            if len(NAMED[name].files) == 1 and (path / archive).is_file():
                return list_path(path / archive)
    if listing := list_table(path, is_doubted=name == "folder"):
        return listing
    listing = list_path(path)
    for pair_name in (idx.pair_name, npz.pair_name):
        if path.is_file() and (pair := pair_name(path.name)) is not None:
            for other in path.parent.iterdir():
                if other != path and other.is_file() and pair_name(other.name) == pair:
                    listing.add(other.name, str(other))
    return listing


def list_table(path: Path, is_doubted: bool = False) -> Listing | None:
    """A table of files with its images, if that is what `path` is."""
    if not path.is_file() or not path.name.lower().endswith(TABLE_SUFFIXES):
        return None
    listing = list_path(path)
    return None if holds_images(listing.files[0], is_doubted) else list_with_images(listing)


@contextmanager
def opened(listing: Listing, options: Options, track: Track) -> Iterator[Source]:
    """The labelled images, readable until the block ends. With `options.name` as `any`, the files choose the reader."""
    with looking_inside(listing, track, unless=holds_images) as inside, naming(listing.root):
        yield _read(inside, options, track)


def _read(listing: Listing, options: Options, track: Track) -> Source:
    present = _formats_in(listing)
    is_explained = bool(not present and (unsupported(listing.files) or any(map(lists_images, listing.files[:_SAMPLE]))))
    if not present and (options.name in ("any", "folder") or (is_explained and options.name not in NAMED)):
        raise no_images_error(listing)
    if options.name == "any":
        options = replace(options, name=present[0])
    wanted = _reader_for(options.name, present, listing.others)
    if present and wanted not in present:
        raise UserError(f"this is not data for `data={options.name}`. Use `data={present[0]}`.")
    if options.name in NAMED:
        return _read_named(listing, wanted, options, track)
    try:
        return READERS[wanted].read(listing, options, track)
    except UserError as error:
        # Advice goes one way only, from image files to the others, so that it cannot lead in a circle.
        others = [name for name in present if name != wanted and f"`data={name}`" not in str(error)]
        if wanted != "folder" or not others:
            raise
        raise UserError(f"{error}\nIt also holds files for `data={others[0]}`, which you may have meant.") from None


def _reader_for(name: str, present: Sequence[str], files: Sequence[Entry]) -> str:
    wanted = NAMED[name].format if name in NAMED else name
    if wanted in present or not present:
        return wanted
    if name == "emnist" and "csv" in present:
        return "csv"
    # Named sets are often passed on as pictures.
    lists_files = name in _TABLES and any(file.filename.endswith(TABLE_SUFFIXES) for file in files)
    return "folder" if present[0] == "folder" and (name in NAMED or lists_files) else wanted


def _read_named(listing: Listing, reader: str, options: Options, track: Track) -> Source:
    named = NAMED[options.name]
    if reader == "folder":
        return _copy_as_pictures(listing, options, track)
    source = READERS[reader].read(listing, options, track)
    if not options.for_model and len({block.part for block in source.blocks}) < 2:
        raise UserError(f"it holds only the {source.blocks[0].part} files of `{options.name}`. Add the others.")
    return replace(source, names=dict(enumerate(named.classes)) or source.names, layout="")


def _copy_as_pictures(listing: Listing, options: Options, track: Track) -> Source:
    """`data.path=photos` alone means `data=mnist`, whose model would clean photos up as if they were digits."""
    refusal = f"these folders are not a copy of `data={options.name}`"
    try:
        source = folder.read(listing, replace(options, label_column=FOLDERS), track)
    except UserError:
        raise UserError(f"{refusal}. Use `data=folder`.") from None
    has_splits = len({block.part for block in source.blocks}) > 1
    if not has_splits or (options.name == "mnist" and not all(map(str.isdecimal, source.blocks[0].labels))):
        raise UserError(f"{refusal}. Use `data=folder`.")
    return source


def holds_images(file: Entry, is_doubted: bool = False) -> bool:
    """Whether a file is data in its own right. A table of a few numbers is not, if the user asked for image files."""
    name = array_format(file.filename)
    if name == "csv":
        return csv.holds_images(file, 256) if is_doubted else csv.holds_images(file)
    return parquet.holds_images(file) if name == "parquet" else name is not None


def _formats_in(listing: Listing) -> list[str]:
    """The formats that the files could be, likeliest first."""
    files, rest = listing.files, listing.others
    found: dict[str | None, list[Entry]] = {}
    for file in rest:
        found.setdefault(array_format(file.filename), []).append(file)
    others = [name for name in READERS if any(map(holds_images, found.get(name, [])[:_SAMPLE]))]
    if len(rest) < len(files):
        return ["folder", *others] if 2 * len(rest) < len(files) else [*others, "folder"]
    if others or unsupported(files):
        return others
    # The reader of a faulty table can say what is wrong with it.
    return [name for name in _TABLES if name in found and not any(map(lists_images, found[name][:_SAMPLE]))]
