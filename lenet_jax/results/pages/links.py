"""Links from a page to run folders."""

import os
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from lenet_jax.results.folder import REPORT


class Link(NamedTuple):
    text: str
    address: str


def link(home: Path, folder: Path) -> Link:
    """To a run's page if it has one, or else to its files. It is relative to `home`, so both can move together."""
    target = folder.resolve()
    if target.anchor != home.anchor:  # Another drive, on Windows.
        return Link(str(folder), target.as_uri())
    relative = Path(os.path.relpath(target, home)).as_posix()
    page = REPORT if (target / REPORT).exists() else ""
    return Link(folder.as_posix() if relative.startswith(".") else relative, f"{quote(os.fsencode(relative))}/{page}")
