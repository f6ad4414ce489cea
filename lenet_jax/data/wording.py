"""Counts and lists as they read in messages, and the order in which people expect names."""

import re
from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    """`1 file` or `2,000 files`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(names: Sequence[str], most: int = 5) -> str:
    """The first few names, quoted, and how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(f"`{name}`" for name in names[:most]) + more


def natural(name: str) -> tuple[str, str]:
    """A sort key that puts `2` before `10`, and ignores letter case."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(24), name.casefold()), name
