"""Images for a trained model to label, a batch at a time: files, folders, archives, pixel CSVs and arrays."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count, groupby, islice
from pathlib import Path

import numpy as np

from lenet_jax.config.data import Preprocessing
from lenet_jax.data.archives import is_archive, looking_inside
from lenet_jax.data.arrays import as_images, white_level
from lenet_jax.data.collection import fit_array
from lenet_jax.data.entries import Entry
from lenet_jax.data.fitting import CleanUp, Fitted, Fitter
from lenet_jax.data.listing import list_path, without_name
from lenet_jax.data.parallel import fit_files
from lenet_jax.data.readers import table
from lenet_jax.data.scratch import needing_room
from lenet_jax.data.source import Options
from lenet_jax.errors import UserError
from lenet_jax.progress import Track, untracked
from lenet_jax.wording import natural


@dataclass(frozen=True, eq=False)
class Batch:
    """Consecutive inputs. Where `errors` has a message, the image is black and must get no label."""

    names: list[str]
    images: np.ndarray  # uint8 [count, height, width, channels]
    errors: list[str | None]
    remarks: list[object]  # What the clean-up said of each, or `None`.


def read_unlabelled(
    inputs: Iterable[Path | str],
    preprocessing: Preprocessing,
    clean_up: CleanUp | None = None,
    track: Track = untracked,
) -> Iterator[Batch]:
    """Every image of the inputs, in their order; a folder's or an archive's in natural order of their paths.

    Row N of a CSV is named `PATH:N`, counting from 1. An input that cannot be read at all is one error in its place.
    """
    fitter = Fitter(preprocessing.shape, preprocessing.fit, clean_up)
    for are_pictures, group in groupby((Path(path).expanduser() for path in inputs), _is_lone_picture):
        if are_pictures:  # Together, so that a shell's `*.png` is decoded on all cores.
            files = [Entry(str(path), path.stat().st_size, str(path)) for path in group]
            yield from _batches((file.name for file in files), fit_files(files, fitter))
            continue
        for path in group:
            try:
                with needing_room():
                    yield from _read_many(path, fitter, track)
            except UserError as error:
                blank = np.zeros((1, *fitter.shape), np.uint8)
                yield Batch([str(path)], blank, [without_name(error, path)], [None])


def fit_arrays(images: np.ndarray, preprocessing: Preprocessing, clean_up: CleanUp | None = None) -> Iterator[Batch]:
    """The images of an array in any layout that training reads, named by their positions."""
    return _batches(map(str, count()), _fit(images, Fitter(preprocessing.shape, preprocessing.fit, clean_up)))


def _is_lone_picture(path: Path) -> bool:
    return path.is_file() and not is_archive(path) and not path.name.lower().endswith(table.SUFFIXES)


def _read_many(path: Path, fitter: Fitter, track: Track) -> Iterator[Batch]:
    with looking_inside(list_path(path), track) as listing:
        files = sorted((file for file in listing.files if file.is_picture), key=lambda file: natural(file.name))
        tables = [file for file in listing.files if file.filename.endswith(table.SUFFIXES)]
        if files:
            yield from _batches((str(path / file.name) for file in files), fit_files(files, fitter))
        elif len(tables) == 1:
            options = Options("csv", shape=fitter.shape[:2], for_model=True)
            rows, _ = table.read_rows(tables[0], options, track)
            yield from _batches((f"{path}:{row}" for row in count(1)), _fit(rows, fitter))
        else:
            raise UserError("found no images in it.")


def _fit(array: np.ndarray, fitter: Fitter) -> Iterator[Fitted]:
    images = as_images(array, fitter.shape[:2], square_too=True)
    return fit_array(images, white_level(images), fitter)


def _batches(names: Iterator[str], batches: Iterable[Fitted]) -> Iterator[Batch]:
    for fitted in batches:
        rows = range(len(fitted.pixels))
        errors = [str(fitted.errors[row]) if row in fitted.errors else None for row in rows]
        yield Batch(list(islice(names, len(rows))), fitted.pixels, errors, [fitted.remarks.get(row) for row in rows])
