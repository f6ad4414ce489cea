"""Tables as aligned text."""

from collections.abc import Sequence

from rich.cells import cell_len

from lenet_jax.text import printable

GAP = 2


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
