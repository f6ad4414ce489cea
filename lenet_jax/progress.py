"""How slow work reports its progress without knowing about terminals."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

Advance = Callable[[int], None]
Track = Callable[[str, int], AbstractContextManager[Advance]]
"""`with track("Decoding", total) as advance:` shows a task, and `advance(count)` adds to what is done."""


def untracked(description: str, total: int) -> AbstractContextManager[Advance]:
    """The `Track` that shows nothing."""
    return nullcontext(lambda count: None)
