"""Keeping users' text as text in terminals, spreadsheets and commands."""

import csv
import io
import os
import shlex
import subprocess
from collections.abc import Iterable


def printable(text: str) -> str:
    """Spell out control characters, line breaks apart, so that a file's name cannot drive a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """Rows as CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    buffer = io.StringIO()
    csv.writer(buffer).writerows([_inert(cell) for cell in row] for row in rows)
    return buffer.getvalue()


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def command(*arguments: object) -> str:
    """A `python -m lenet_jax` command, quoted for this system's shell."""
    words = ["python", "-m", "lenet_jax", *map(str, arguments)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
