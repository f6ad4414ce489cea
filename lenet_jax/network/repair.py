"""Mending the compilation cache. A kill or a full disk can cut an entry off, and jax would warn of it for ever."""

import contextlib
import re
import warnings
from pathlib import Path
from typing import Any


def repair_when_unreadable(folder: Path) -> None:
    """In place of jax's warning, delete the entries that it may be about. jax then compiles and stores a new one."""
    show = warnings.showwarning

    def repair_or_show(message: Warning | str, *arguments: Any, **options: Any) -> None:
        # The warning names the function but not the entry, so its other compilations go too.
        if found := re.match(r"Error reading persistent compilation cache entry for '(\w+)'", str(message)):
            with contextlib.suppress(OSError):
                for entry in folder.glob(f"{found[1]}-*"):
                    entry.unlink(missing_ok=True)
        else:
            show(message, *arguments, **options)

    warnings.showwarning = repair_or_show
