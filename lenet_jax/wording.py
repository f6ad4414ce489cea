"""Counts and lists as they read in messages, and the order in which people expect names."""

import re
from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    """`1 run`, `1,200 runs` or `3 classes`."""
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")


def listed(items: Sequence[str], most: int = 5) -> str:
    """The first few of a list that may be long, and how many more there are."""
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if len(items) > most else "")


def some(names: Sequence[str], most: int = 5) -> str:
    """Like `listed`, with each name quoted."""
    return listed([f"`{name}`" for name in names], most)


def natural(name: str) -> tuple[str, str]:
    """A sort key that puts `2` before `10`, and ignores letter case."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(24), name.casefold()), name
