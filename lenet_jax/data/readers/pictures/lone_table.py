"""The images of a table that the user named: those around it, and those that it names elsewhere."""

import os
import re
from pathlib import Path

from lenet_jax.data.files.entries import Entry
from lenet_jax.data.files.listing import Listing, in_bulk, list_path, naming
from lenet_jax.data.readers.pictures.file_tables import read_rows, read_table
from lenet_jax.data.readers.pictures.labelling import Pictures
from lenet_jax.data.readers.pictures.masks import MASK_NAME
from lenet_jax.data.readers.pictures.matching import MISSING, Matcher, has_picture_suffix, outside_path
from lenet_jax.data.readers.source import Options

# A folder of this name holds tables, and the images lie beside it.
_FOLDER_OF_TABLES = re.compile(r"meta(data)?|annotations?|labels?|lists?|splits?|csvs?|tables?", re.IGNORECASE)


@in_bulk()
def list_with_images(table: Listing) -> Listing:
    """The listing of a lone table, with pictures added. Their names start from the table's folder."""
    home = Path(os.path.abspath(table.root)).parent  # noqa: PTH100 - a link's own folder, and with no `..`
    with naming(table.root):
        rows = read_rows(table.files[0])
    paths = {outside_path(cell, "") for _, cells in rows for cell in cells if "." in cell and has_picture_suffix(cell)}
    outside = {path: Path(os.path.normpath(home / path)) for path in paths if path}
    outside = {name: path for name, path in outside.items() if not path.is_relative_to(home) and path.is_file()}
    for name, path in outside.items():
        table.add(name, str(path))
    if len(rows) > 1 and not (outside and len(outside) == len(paths)):
        around = list_path(home)
        if _FOLDER_OF_TABLES.fullmatch(home.name) and all(MASK_NAME.search(file.name) for file in around.pictures):
            _add_pictures(table, list_path(home.parent), "../")
        else:
            _add_pictures(table, around, "")
    table.is_lone_table = True
    return table


def in_order_of_rows(listing: Listing) -> list[Entry]:
    """The picture of each row, whatever its label. One that is missing is an entry that cannot be opened."""
    matcher = Matcher(Pictures(listing.files[1:]))
    found = read_table(listing.files[0], matcher, Options("folder", for_model=True))
    cells = found.table.cells(found.image)
    rows = matcher.match(cells, "", found.parts, None).tolist()
    return [
        Entry(cell, 0, "") if row == MISSING else matcher.pictures.files[row]
        for cell, row in zip(cells, rows, strict=True)
    ]


def _add_pictures(listing: Listing, around: Listing, prefix: str) -> None:
    for file, stamp in zip(around.files, around.stamps, strict=True):
        if file.is_picture:
            listing.files.append(file._replace(name=prefix + file.name) if prefix else file)
            listing.stamps.append(stamp)
