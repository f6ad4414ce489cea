"""A run's copies of its plug-ins: `plugins/`, and one more for each resume with edited ones. They are only a record."""

import hashlib
import itertools
import os
from collections.abc import Mapping
from pathlib import Path

from lenet_jax.files import write_whole
from lenet_jax.results.stored import PLUGINS, reading


def write_copy(run: Path, files: Mapping[str, bytes]) -> Path | None:
    """Keep these files, unless the last copy has them. If they are edits, gives the folder that they went to."""
    copies = _copies(run)
    if copies and _read(copies[-1]) == files:
        return None
    folder = _numbered(run, len(copies) + 1)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_whole(folder / name, content)
    return folder if copies else None


def edited_since(run: Path, files: Mapping[str, bytes]) -> list[Path]:
    """The run's last copies of those of these files that now differ."""
    return [
        folder / name
        for folder in _copies(run)[-1:]
        for name, content in _read(folder).items()
        if files.get(name, content) != content
    ]


def code_digest(run: Path) -> str | None:
    """Equal for runs that were trained by the same plug-ins. None for a run that has none."""
    copies = [sorted(_read(folder).values()) for folder in _copies(run)]
    return hashlib.sha256(repr(copies).encode()).hexdigest()[:8] if copies else None


def _numbered(run: Path, number: int) -> Path:
    return run / (PLUGINS if number == 1 else f"{PLUGINS}_{number}")


def _copies(run: Path) -> list[Path]:
    return list(itertools.takewhile(os.path.lexists, (_numbered(run, number) for number in itertools.count(1))))


def _read(folder: Path) -> dict[str, bytes]:
    files = {}
    for path in folder.rglob("*.py"):
        with reading(path):
            files[path.relative_to(folder).as_posix()] = path.read_bytes()
    return files
