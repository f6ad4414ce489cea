"""Tables as columns of cells, and as aligned text."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from rich.cells import cell_len

from lenet_jax.text import printable

GAP = 2


class Cell(NamedTuple):
    """What a cell shows, the number that it sorts by, if any, and the run folders that it leads to."""

    text: str
    number: float | None = None
    folders: Sequence[Path] = ()

    @classmethod
    def of_folders(cls, folders: Sequence[Path]) -> "Cell":
        """Jobs of one sweep are written as a shell takes them: `sweep/{0,3,6}` or `sweep/{0..4}`."""
        parents: dict[Path, list[str]] = {}
        for folder in map(nearby, folders):
            parents.setdefault(folder.parent, []).append(folder.name)
        return cls(" ".join((parent / _braced(names)).as_posix() for parent, names in parents.items()), None, folders)


class Column(NamedTuple):
    """Its `kind` says where a page puts it, and `side` is `<` or `>`."""

    title: str
    cells: Sequence[Cell]
    kind: Literal["place", "score", "verdict", "setting", "detail", "folders"] = "detail"
    side: str = "<"

    @property
    def empty(self) -> bool:
        return not any(cell.text for cell in self.cells)


def numbered(numbers: Iterable[int]) -> list[Cell]:
    return [Cell(f"{number:,}", number) for number in numbers]


def text_rows(columns: Sequence[Column]) -> tuple[list[list[str]], str]:
    """The header and the rows as text, and the side of each column."""
    texts = ([column.title, *(cell.text for cell in column.cells)] for column in columns)
    return [list(row) for row in zip(*texts, strict=True)], "".join(column.side for column in columns)


def nearby(path: Path) -> Path:
    """The path from the current folder, if it lies under that."""
    return path.relative_to(Path.cwd()) if path.is_absolute() and path.is_relative_to(Path.cwd()) else path


def _braced(names: list[str]) -> str:
    first = int(names[0]) if names[0].isdecimal() else 0
    if len(names) > 3 and names == [str(first + step) for step in range(len(names))]:
        return f"{{{names[0]}..{names[-1]}}}"
    return names[0] if len(names) == 1 else f"{{{','.join(names)}}}"


def shown(text: str, encoding: str = "utf-8") -> str:
    """Text on one line, with what the encoding lacks spelled out."""
    text = printable(text).replace("\n", "\\n")
    if not "±".encode(encoding, "ignore"):
        text = text.replace("±", "+/-")
    return text.encode(encoding, "backslashreplace").decode(encoding)


def aligned(rows: Sequence[Sequence[str]], sides: str, width: int | None, encoding: str = "utf-8") -> list[list[str]]:
    """The lines of a table. `sides` has `<` or `>` for each column.

    No cell is ever cut. Columns that do not fit `width` continue in further blocks, each with the first column.
    """
    columns = []
    for cells, side in zip(zip(*rows, strict=True), sides, strict=True):
        texts = [shown(cell, encoding) for cell in cells]
        widest = max(map(cell_len, texts))
        spaces = [" " * (widest - cell_len(text)) for text in texts]
        columns.append([t + s if side == "<" else s + t for t, s in zip(texts, spaces, strict=True)])
    blocks = [columns[:2]]
    for column in columns[2:]:
        if width is not None and sum(cell_len(c[0]) + GAP for c in blocks[-1]) + cell_len(column[0]) > width:
            blocks.append(columns[:1])
        blocks[-1].append(column)
    return [[(" " * GAP).join(line).rstrip() for line in zip(*block, strict=True)] for block in blocks]
