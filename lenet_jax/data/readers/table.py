"""A pixel CSV: an image in each row, as programs and spreadsheets save it."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import IO

import numpy as np

from lenet_jax.data.files.entries import Entry, unpacked
from lenet_jax.data.files.listing import Listing
from lenet_jax.data.limits import MAX_COLUMNS, MAX_LINE, check_expansion
from lenet_jax.data.readers import emnist
from lenet_jax.data.readers.columns import Columns, check_label_is_first, find_columns, is_number
from lenet_jax.data.readers.source import Block, Options, Part, Source, one_for_each_part, part_named, part_of_file
from lenet_jax.data.scratch import PIECE_BYTES, append, mapped, scratch_file
from lenet_jax.errors import UserError
from lenet_jax.progress import Track
from lenet_jax.text import counted

SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz")
_HEAD_LINES, _HEAD_CHARACTERS = 30, 10_000
_CELLS_AT_ONCE = 2**18
# `numpy.savetxt` writes 7 as 7.000000000000000000e+00, and a spreadsheet may write 7E+00. `007` and `1e3` are names.
_SPELLED_OUT = re.compile(r"-?\d{1,15}([.,]\d+(e[-+]\d\d)?|e[-+]\d\d)", re.IGNORECASE)
_MISSING = re.compile(r"nan|-?inf|n/?a|null|#[a-z/0]+[!?]?", re.IGNORECASE)

Row = tuple[int, list[str]]  # A line's number, and its cells.


def read(listing: Listing, options: Options, track: Track) -> Source:
    """Read one file, or one for each split."""
    files = listing.files
    if len(files) != 1:
        files = [file for file in files if file.filename.endswith(SUFFIXES)]
        files = [file for file in files if part_named(file.filename) is not None] or files
    if options.name == "emnist":
        files = [file for file in files if file.filename.startswith(emnist.prefix(options.split))]
        if not files:
            raise UserError(
                f"found no `{emnist.prefix(options.split)}train.csv`. Set `data.split` to one that is there."
            )
    if not files:
        raise UserError("found no file that ends in `.csv`.")
    names = emnist.classes(files[0].filename)
    notes = [
        f"Ignored `{file.name}`, whose name is that of no split."
        for file in listing.files
        if file not in files and file.filename.endswith(SUFFIXES) and not names
    ]
    blocks: list[Block] = []
    for file in sorted(files, key=lambda file: file.name):
        part = part_of_file(file.name) if len(files) > 1 else Part.TRAIN
        pixels, labels = _read_rows(file, options, track)
        if labels is None and part == Part.TEST:  # As in a competition.
            notes.append(f"Ignored `{file.name}`, which has no labels.")
        elif labels is None:
            raise UserError(
                f"{file.name}: it has {pixels.shape[1]:,} columns of pixels and none of labels. "
                "Add one, or name it with `data.label_column`."
            )
        else:
            blocks.append(Block(file.name, part, pixels, np.array(labels, object)))
            one_for_each_part(blocks)
    if not blocks:
        raise UserError("none of its files has labels.")
    if names and all(label.isdecimal() for block in blocks for label in block.labels):
        return Source([replace(block, labels=block.labels.astype(float)) for block in blocks], names, notes)
    return Source(blocks, notes=notes)


def read_images(file: Entry, options: Options, track: Track) -> dict[str, np.ndarray]:
    """A file's rows of pixels."""
    return {"": _read_rows(file, options, track)[0]}


def _read_rows(file: Entry, options: Options, track: Track) -> tuple[np.ndarray, list[str] | None]:
    """The pixels as float32 [rows, values] on disk, and the labels if there are any."""
    _check_unpacked_size(file)
    with unpacked(file) as stream, scratch_file() as spool, track(f"Reading {file.filename}", 0):
        columns, rows = _table(_rows(_lines(stream)), options)
        labels, count = [], 0
        first_lines: dict[str, int] = {}
        while batch := list(islice(rows, max(1, _CELLS_AT_ONCE // columns.width))):
            for line, cells in batch:
                _check_width(line, cells, columns.width)
                if columns.label is not None:
                    labels.append(_label(line, cells[columns.label], options))
                    first_lines.setdefault(labels[-1], line)
                for column in columns.others:
                    del cells[column]
            append(spool, emnist.upright(_pixels(batch)[:, columns.order], file.filename))
            count += len(batch)
        if not count:
            raise UserError("it has a header, but no rows of pixels.")
        if not options.for_model:
            _check_none_missing(first_lines)
        pixels = mapped(spool, (count, columns.width - len(columns.others)), np.float32)
        if columns.label_is_assumed:
            check_label_is_first(labels, pixels[:, -1])
    return pixels, None if columns.label is None else labels


def _check_unpacked_size(file: Entry) -> None:
    """A pass of its own, because parsing as far as the limit would take minutes."""
    if file.is_gzipped:
        with unpacked(file) as stream:
            while stream.read(PIECE_BYTES):
                check_expansion(stream.tell(), file.size)


def _lines(stream: IO[bytes]) -> Iterator[str]:
    text = io.TextIOWrapper(stream, encoding="utf-8-sig", newline="")
    try:
        while line := text.readline(MAX_LINE):
            if len(line) == MAX_LINE:
                raise UserError(f"a line is past the limit of {MAX_LINE:,} characters. Give one image to a line.")
            yield line
    except UnicodeDecodeError:
        raise UserError("it is not UTF-8 text. Save it as `CSV UTF-8`.") from None


def _rows(lines: Iterator[str]) -> Iterator[Row]:
    """The rows that are not empty, without the empty cells that spreadsheets leave at their ends."""
    head = list(islice(lines, _HEAD_LINES))
    widest = max((line[:_HEAD_CHARACTERS] for line in head), key=lambda line: len(re.findall(r"\d+", line)), default="")
    # A comma comes last, because it may be a decimal mark.
    separator = next((mark for mark in "\t;|," if 4 * widest.count(mark) > max(4, widest.count(","))), " ")
    reader = csv.reader(chain(head, lines), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            while cells and not cells[-1].strip():
                cells.pop()
            if len(cells) > MAX_COLUMNS:
                raise UserError(
                    f"line {reader.line_num} is past the limit of {MAX_COLUMNS:,} columns. Shrink the images."
                )
            if cells:
                yield reader.line_num, cells
    except csv.Error as error:
        raise UserError(f"line {reader.line_num}: {error}. Check its quotes and separators.") from None


def _table(rows: Iterator[Row], options: Options) -> tuple[Columns, Iterator[Row]]:
    """The columns, and the rows below any title and header."""
    head = list(islice(rows, _HEAD_LINES))
    if not head:
        raise UserError("it is empty.")
    widest = max(len(cells) for _, cells in head)
    while _is_title(head[0][1], widest):
        del head[0]
    line, first = head[0]
    usual = sorted(len(cells) for _, cells in head)[len(head) // 2]
    if len(head) > 2:
        _check_width(line, first, usual)
    columns = find_columns(first, options)
    if columns.width - len(columns.others) < 2:
        raise UserError(f"line {line} has no columns of pixels. Give a label and a number for each pixel in each row.")
    body = chain(head[columns.has_header :], rows)
    # Files that were joined end to end repeat their header.
    return columns, (row for row in body if not columns.has_header or row[1] != first)


def _is_title(cells: Sequence[str], width: int) -> bool:
    return len(cells) < width and (cells[0].startswith("#") or 2 * len(cells) <= width) and _is_prose(cells)


def _is_prose(cells: Sequence[str]) -> bool:
    return 2 * sum(map(is_number, cells)) <= len(cells) and not is_number(cells[0])


def _check_width(line: int, cells: Sequence[str], width: int) -> None:
    if len(cells) != width:
        raise UserError(
            f"line {line} has {counted(len(cells), 'value')}, but other lines have {width:,}. Mend or remove it."
        )


def _label(line: int, cell: str, options: Options) -> str:
    label = cell.strip()
    if not label and not options.for_model:
        raise UserError(f"line {line} has no label. Add one, or remove the line.")
    if _SPELLED_OUT.fullmatch(label) and (number := float(label.replace(",", "."))) % 1 == 0:
        return str(int(number))
    return label


def _check_none_missing(first_lines: dict[str, int]) -> None:
    """Among numbers, `NaN` or `#N/A` is a gap and no class."""
    gaps = [label for label in first_lines if _MISSING.fullmatch(label)]
    if gaps and all(is_number(label) or label in gaps for label in first_lines):
        raise UserError(f"line {first_lines[gaps[0]]} has `{gaps[0]}` for a label. Add one, or remove the line.")


def _pixels(rows: Sequence[Row]) -> np.ndarray:
    try:
        lines = [";".join(cells).replace(",", ".") for _, cells in rows]
        pixels = np.loadtxt(lines, np.float32, delimiter=";", comments=None, ndmin=2)
        if pixels.shape == (len(rows), len(rows[0][1])) and pixels.min() >= 0 and pixels.max() <= 255:
            return pixels
    except ValueError:
        pass
    for line, cells in rows:
        for cell in cells:
            if not is_number(cell) or not 0 <= float(cell.replace(",", ".")) <= 255:
                raise UserError(
                    f"line {line} has `{cell[:40]}` where a pixel should be. Give numbers in 0-255 or 0-1. "
                    "If that column is the label, name it with `data.label_column`."
                )
    return np.array([[float(cell.replace(",", ".")) for cell in cells] for _, cells in rows], np.float32)
