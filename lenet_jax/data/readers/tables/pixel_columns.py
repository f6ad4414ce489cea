"""Which columns of a pixel CSV are the pixels, and which is the label."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lenet_jax.data.pixels.arrays import row_shape
from lenet_jax.data.readers.source import Options
from lenet_jax.data.readers.tables.label_column import LABEL_NAMES
from lenet_jax.data.readers.tables.rows import is_number, tidy
from lenet_jax.data.readers.tables.table import SPLIT_HEADER
from lenet_jax.errors import UserError
from lenet_jax.text import some

_INDEX_NAME = re.compile(r"|(image|row)?[ _]?id|index|unnamed: \d+")


class Columns(NamedTuple):
    """How to read the rows."""

    width: int
    label: int | None
    others: list[int]  # All that are not pixels, the label among them, last first.
    order: list[int] | slice  # What puts the pixels in order, once the others are gone.
    headers: list[str]  # Empty ones, if there is no header.
    label_is_assumed: bool  # Nothing named the label, so it is taken to be first.


def find_columns(first: Sequence[str], options: Options) -> Columns:
    """Work out the columns from the first full row, which may be a header."""
    names = [tidy(cell).lower() for cell in first]
    has_header = _is_header(names)
    others = _unlike_the_rest(names) if has_header else []
    group = (options.group or "").lower()
    asides = [column for column, name in enumerate(names) if SPLIT_HEADER.fullmatch(name) or (group and name == group)]
    others = sorted({*others, *asides}) if has_header else []
    label = _chosen(names, has_header, options.label_column)
    if label is None and has_header:
        label = _by_name(names, [column for column in others if column not in asides])
    assumed = label is None and not row_shape(len(names) - len(others), options.shape, options.for_model)
    if assumed:
        label = next((column for column in range(len(names)) if column not in others), None)
    others = others if label is None else [*others, label]
    pixels = [name for column, name in enumerate(names) if column not in others]
    order = _numbered_order(pixels) if has_header else slice(None)
    headers = list(first) if has_header else [""] * len(names)
    return Columns(len(names), label, sorted(set(others), reverse=True), order, headers, assumed)


def _numbered_order(names: Sequence[str]) -> list[int] | slice:
    """A sort by name leaves `pixel10` before `pixel2`. Where each name has a number of its own, that decides."""
    matches = [re.fullmatch(r"\D*(\d{1,9})\D*", name) for name in names]
    numbers = [int(match[1]) for match in matches if match]
    return np.argsort(numbers).tolist() if len(set(numbers)) == len(names) else slice(None)


def check_label_is_first(labels: Sequence[str], last: np.ndarray) -> None:
    """Refuse a table whose first column looks like a corner pixel, while its last looks like classes."""
    firsts, lasts = Counter(labels), Counter(last.tolist())
    like_classes = len(lasts) <= min(100, len(last) / 2) and max(lasts.values()) < 0.8 * len(last)
    like_pixels = max(firsts.values()) > 0.95 * len(labels) or len(firsts) > 3 * len(lasts)
    if like_classes and like_pixels and all(map(is_number, firsts)):
        raise UserError(
            "its last column looks more like labels than its first. Head the right column `label`, "
            "or to train, set `data.label_column` to -1 for the last or 0 for the first."
        )


def _is_header(names: Sequence[str]) -> bool:
    if 2 * sum(is_number(name) or not name for name in names) < len(names):
        return True
    # pandas numbers the columns when they have no names.
    numbers = [name for name in names if name.isdecimal()]
    counts_up = any(numbers == [str(start + step) for step in range(len(numbers))] for start in (0, 1))
    return counts_up and len(numbers) >= max(4, len(names) - 3)


def _unlike_the_rest(names: Sequence[str]) -> list[int]:
    """The columns whose names are not of the pixels' pattern, such as `pixel7` or `3x14`."""
    patterns = [re.sub(r"\d+", "0", name) for name in names]
    common, count = Counter(patterns).most_common(1)[0]
    if 2 * count > len(names):
        return [column for column, pattern in enumerate(patterns) if pattern != common]
    return [column for column, name in enumerate(names) if _INDEX_NAME.fullmatch(name)]


def _chosen(names: Sequence[str], has_header: bool, column: str | int | None) -> int | None:
    if isinstance(column, int):
        if not -len(names) <= column < len(names):
            raise UserError(f"`data.label_column` is {column}, but the columns are 0 to {len(names) - 1}.")
        return column % len(names)
    if column is not None and (not has_header or column.strip().lower() not in names):
        found = f"its columns are {some(names)}" if has_header else "it has no header"
        raise UserError(f"there is no column `{column}`: {found}. Set `data.label_column` to a name or a position.")
    return None if column is None else names.index(column.strip().lower())


def _by_name(names: Sequence[str], others: Sequence[int]) -> int | None:
    candidates = [column for column, name in enumerate(names) if name in LABEL_NAMES]
    candidates = candidates or [column for column in others if not _INDEX_NAME.fullmatch(names[column])]
    if len(candidates) > 1:
        raise UserError(
            f"any of {some([names[column] for column in candidates])} could be the label. "
            "Choose one with `data.label_column`, or remove the others."
        )
    return candidates[0] if candidates else None
