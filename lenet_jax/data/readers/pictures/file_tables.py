"""Tables that list image files: finding them, and their header and column of file names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from lenet_jax.data.files.entries import Entry
from lenet_jax.data.files.listing import Listing
from lenet_jax.data.limits import MAX_FILE_BYTES, check_cells
from lenet_jax.data.readers import csv, parquet
from lenet_jax.data.readers.pictures.matching import Matcher, has_picture_suffix, outside_path
from lenet_jax.data.readers.source import NO_PART, Options, parts_named
from lenet_jax.data.readers.tables.label_column import LABEL_NAMES
from lenet_jax.data.readers.tables.rows import (
    HEAD_ROWS,
    SEPARATED,
    TEXT_TABLES,
    Row,
    is_number,
    is_spaced,
    open_rows,
    tidy,
)
from lenet_jax.data.readers.tables.table import Table
from lenet_jax.errors import UserError, located
from lenet_jax.text import counted, some

SUFFIXES = (*TEXT_TABLES, ".parquet")
_SPREADSHEETS = (".xlsx", ".xls", ".ods", ".numbers")
_FILE_HEADER = re.compile(
    r"(image|img|photo|picture|file)s?[ _.]?(file)?[ _]?(name|path|id)?s?|path|name|f(name|path)|id"
)
_LABELS_NAME = re.compile(r"label|annotation")
_CREDITS_NAME = re.compile(r"(licen[cs]es?|readme|credits|attributions?)\.")
_SAMPLE = 1000


class UnreadableTableError(UserError):
    """A file that may hold the labels, but whose rows cannot be had."""


@dataclass
class FileTable:
    """A table with a column that names pictures."""

    name: str
    table: Table
    image: int  # The column of file names.
    split: int | None  # The column of splits.
    parts: np.ndarray  # Each row's, from that column or else from the table's name.

    @property
    def home(self) -> str:
        return self.name.rpartition("/")[0]


def is_submission(name: str) -> bool:
    """Whether a file of this name is a competition's form for answers, whose labels are made up."""
    return "submi" in name.rpartition("/")[2].lower() and name.lower().endswith(SEPARATED)


def find_tables(listing: Listing, matcher: Matcher, options: Options) -> tuple[list[FileTable], list[UserError]]:
    """The tables that list pictures, and why each that looks like one does not."""
    tables = []
    doubts: list[UserError] = []
    for file in sorted(listing.others, key=lambda file: file.name):
        if file.filename.endswith(_SPREADSHEETS):
            doubts.append(UnreadableTableError(f"{file.name}: spreadsheets are not read. Save it as `CSV UTF-8`."))
        if file.filename.endswith(".json") and _LABELS_NAME.search(file.filename):
            doubts.append(UserError(f"{file.name}: plain JSON is not read. Save the labels as CSV or JSON Lines."))
        is_text = file.filename.endswith(".txt") and not listing.is_lone_table
        if not file.filename.endswith(SUFFIXES) or _is_about_the_pictures(file, is_text, matcher):
            continue
        try:
            table = _with_true_labels(read_table(file, matcher, options))
        except UserError as error:
            doubts += [error] if not is_text or _LABELS_NAME.search(file.filename) else []
            continue
        _check_stays_inside(table, listing)
        tables.append(table)
    return tables, doubts


def read_rows(file: Entry) -> list[Row]:
    """All rows of a table in any form, padded to one width."""
    if file.size > MAX_FILE_BYTES:
        raise UserError(f"{file.name}: it is past the limit of {MAX_FILE_BYTES:,} bytes for a table of files.")
    if parquet.claims(file.filename):
        return parquet.read_rows(file)
    rows, width = [], 0
    with open_rows(file) as found:
        while batch := list(islice(found, 2**12)):
            rows += batch
            width = max(width, *(len(cells) for _, cells in batch))
            check_cells(len(rows) * width)
    for _, cells in rows:
        if len(cells) < width:
            cells += [""] * (width - len(cells))
    return rows


def _is_about_the_pictures(file: Entry, is_text: bool, matcher: Matcher) -> bool:
    """Whether a file gives credits, or is text with one picture's caption or boxes."""
    if _CREDITS_NAME.match(file.filename):
        return True
    return is_text and matcher.knows(file.filename.removesuffix(".txt")) and not parts_named(file.filename)


def _with_true_labels(found: FileTable) -> FileTable:
    headers = found.table.headers
    others = (column for column in range(len(headers)) if column != found.image)
    is_sample = "sample" in found.name.rpartition("/")[2].lower()
    if is_submission(found.name) or (is_sample and all(len(found.table.distinct(each)) < 2 for each in others)):
        raise UserError(f"{found.name}: a submission is never taken for labels. If it holds true ones, rename it.")
    ours = {"probability", "suggested", "predicted"} if "input" in headers else {"predicted"}
    for header in sorted(ours & set(headers))[:1]:
        raise UserError(f"{found.name}: a model's answers are never taken for labels. To use them, rename `{header}`.")
    return found


def read_table(file: Entry, matcher: Matcher, options: Options) -> FileTable:
    """Read a table, if it lists some of the pictures."""
    if file.filename.endswith(SEPARATED) and csv.holds_images(file, at_least=256):
        raise UserError(f"{file.name}: it holds pixels. To read those, use `data=csv`.")
    if parquet.claims(file.filename) and parquet.holds_images(file):
        raise UserError(f"{file.name}: it lists no files. If it holds the images, use `data=parquet`.")
    try:
        rows = read_rows(file)
    except UserError as error:
        raise UnreadableTableError(str(error)) from None
    with located(file.name):
        if not rows:
            raise UserError("it is empty.")
        image = _image_column(rows, matcher, options.image_column)
        header, body = _header_and_body(rows, image, matcher)
        if not body:
            raise UserError("it has a header, but no rows.")
        if not (image or any(header) or all(cells[-1] for _, cells in body)) and is_spaced(file):
            header, body = header[:2], [(line, [cells[0], " ".join(cells[1:])]) for line, cells in body]
        table = Table(header, [[cells[column] for _, cells in body] for column in range(len(header))])
        _check_names_pictures(table, image, file, matcher)
    try:
        with located(file.name):
            _check_widths(table, body)
            _check_quotes(body, matcher)
    except UserError as error:
        raise UnreadableTableError(str(error)) from None
    split, parts = table.split(taken=[image, table.find(options.label_column)])
    if parts is None:
        named = parts_named(file.filename)
        part = named[0] if len(named) == 1 else matcher.pictures.part_of_folder(file.name.rpartition("/")[0])
        parts = np.full(len(body), NO_PART if len(named) > 1 else part, np.int8)
    return FileTable(file.name, table, image, split, parts)


def _image_column(rows: Sequence[Row], matcher: Matcher, typed: str | int | None) -> int:
    """The column that names the most pictures. Of two that name as many, the header decides."""
    head = [Table(cells, []) for _, cells in rows[:HEAD_ROWS]]
    if typed is not None:
        header = next((row for row in head if row.find(typed) is not None), head[0])
        return header.require(typed, "image_column")
    sample = rows[:: max(1, min(len(rows), len(matcher.pictures)) // _SAMPLE)]
    scores = []
    for column in range(len(rows[0][1])):
        hits = [cell for cell in {cells[column] for _, cells in sample} if _is_file(cell, matcher)]
        headers = {row.headers[column] for row in head if not _is_file(row.spellings[column], matcher)}
        is_index = not hits or all(map(is_number, hits))
        # Labels and row numbers can look like the names of numbered files, so bare numbers count for less.
        rank = (not is_index, any(map(_FILE_HEADER.fullmatch, headers)), not headers & {"", "unnamed: 0", "index"})
        scores.append((len(hits), rank))
    most = max(hits for hits, _ in scores)
    if not most:
        examples = some([cell for cell in rows[-1][1] if cell.strip()][:3])
        raise UserError(
            f"no column names an image that is here. Its last row has {examples}, and the images have names such as "
            f"{some(matcher.pictures.names[:1])}. Make them agree."
        )
    near = [column for column, (hits, rank) in enumerate(scores) if 2 * hits >= most or (hits > 1 and rank[0])]
    best = max((scores[column][1], scores[column][0]) for column in near)
    rivals = [column for column in near if (scores[column][1], scores[column][0]) == best]
    if len(rivals) > 1 and best[0][0] and len({_filename(sample[-1][1][column]) for column in rivals}) > 1:
        raise UnreadableTableError(
            f"any of the columns {some(list(map(str, rivals)))} could name the images, counting from 0. "
            f"Choose one, as in `data.image_column={rivals[0]}`."
        )
    return max(rivals, key=lambda column: len(sample[-1][1][column]) if best[0][0] else 0)


def _filename(cell: str) -> str:
    return Path(cell.strip().replace("\\", "/")).stem


def _is_file(cell: str, matcher: Matcher) -> bool:
    return matcher.knows(cell) or (has_picture_suffix(cell) and outside_path(cell, "") is not None)


def _header_and_body(rows: list[Row], image: int, matcher: Matcher) -> tuple[list[str], list[Row]]:
    """Above the first row that names a picture there may be titles, a header, and rows whose files are missing."""
    first = next((at for at, (_, cells) in enumerate(rows[:HEAD_ROWS]) if _is_file(cells[image], matcher)), HEAD_ROWS)
    above = [at for at, (_, cells) in enumerate(rows[:first]) if not has_picture_suffix(cells[image])]
    below = {tidy(cell) for _, cells in rows[first : first + _SAMPLE] for cell in cells} - {""}
    known = [at for at in above if _has_known_header(rows[at][1], image)]
    unlike = [
        at for at in above if not below & set(map(tidy, rows[at][1])) and not re.search(r"\d", rows[at][1][image])
    ]
    filled = sum(map(bool, rows[min(first, len(rows) - 1)][1]))
    if headers := known or [at for at in unlike if 1 + sum(map(bool, rows[at][1])) > filled]:
        header, start = rows[headers[-1]][1], headers[-1] + 1
    else:  # Any titles are narrower than the rows.
        header = [""] * len(rows[0][1])
        start = next((at for at in range(first) if at not in above or sum(map(bool, rows[at][1])) >= filled), first)
    # Files that were joined end to end repeat their header.
    return header, [row for row in rows[start:] if row[1] != header and row[1][image]]


def _has_known_header(cells: Sequence[str], image: int) -> bool:
    names = [tidy(cell).lower() for cell in cells]
    return bool(_FILE_HEADER.fullmatch(names[image])) or any(name in LABEL_NAMES[:4] for name in names)


def _check_names_pictures(table: Table, image: int, file: Entry, matcher: Matcher) -> None:
    """Refuse prose that mentions a picture, and a list of classes or of epochs beside numbered pictures."""
    cells = table.columns[image]
    sample = cells[:: max(1, min(len(cells), len(matcher.pictures)) // _SAMPLE)]
    hits = [cell for cell in sample if _is_file(cell, matcher)]
    found = len(set(hits)) * len(cells) / len(sample)
    is_enough = found >= min(len(cells), len(matcher.pictures)) / (2 if file.filename.endswith(".txt") else 10)
    if is_enough and all(map(is_number, hits)) and 2 * found < len(matcher.pictures):
        repeats = any(len(table.distinct(column)) < len(cells) for column in range(len(table.columns)))
        is_enough = repeats and bool(parts_named(file.name) or _FILE_HEADER.fullmatch(table.headers[image]))
    if not is_enough:
        raise UserError(
            f"too few of its {counted(len(cells), 'row')} name an image that is here. "
            f"It has names such as {some(cells[-1:])}, and the images {some(matcher.pictures.names[:1])}."
        )


def _check_widths(table: Table, body: Sequence[Row]) -> None:
    """A row that is wider than the header has a separator inside a cell, which would cut a label short."""
    if any(table.headers) and not table.headers[-1]:
        width = max(column for column, header in enumerate(table.headers) if header) + 1
        wide = [line for line, cells in body if any(cells[width:])]
        if 0 < len(wide) < len(body):
            raise UserError(
                f"line {wide[0]} has more values than the header. Put quotes around a cell with a separator."
            )


def _check_quotes(body: Sequence[Row], matcher: Matcher) -> None:
    """A quote that is never closed swallows the rows below it."""
    if body[-1][0] - body[0][0] >= len(body):
        for line, cell in ((line, cell) for line, cells in body for cell in cells if "\n" in cell):
            if any(map(matcher.knows, re.split(r"[\n,;\t]", cell.partition("\n")[2]))):
                raise UserError(
                    f"a quote is left open above line {line}, before `{cell.splitlines()[0][:40]}`. Close or remove it."
                )


def _check_stays_inside(found: FileTable, listing: Listing) -> None:
    """A table that came with a download must not make us read the user's other files."""
    if listing.is_lone_table:
        return
    inside = tuple(f"{folder.as_posix()}/" for folder in (listing.root.absolute(), listing.root.resolve()))
    home = found.home
    for cell in found.table.columns[found.image]:
        if (path := outside_path(cell, home)) and not path.startswith(inside):
            raise UserError(
                f"{found.name}: `{cell}` is outside the data's folder, so the table is used only if you name it. "
                f"{listing.advice_to_give(found.name)}"
            )
