"""The two consoles, and progress bars. Results go to `out`; progress and warnings go to `err`."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from rich.console import Console

from lenet_jax.progress import Advance
from lenet_jax.text import printable


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """The reader has seen enough, as `head` does. That is no reason to lose a run."""
        discard(self.file)


out = _Console(markup=False, emoji=False, highlight=False)
err = _Console(markup=False, emoji=False, highlight=False, stderr=True)


def discard(stream: IO[str]) -> None:
    """Send all that is still written to a closed pipe nowhere, including what Python flushes at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def say(message: str, style: str | None = None) -> None:
    """Print a line of results. It is never wrapped, so that paths and commands can be copied."""
    out.print(printable(message), style=style, soft_wrap=True)


def note(message: str, style: str | None = None) -> None:
    """Print a line of progress or a warning."""
    err.print(printable(message), style=style, soft_wrap=True)


@contextmanager
def track(description: str, total: int) -> Iterator[Advance]:
    """The `Track` that shows a bar on a terminal, and one plain line elsewhere."""
    if not sys.stderr.isatty():
        note(f"{description}...")
        yield lambda count: None
        return

    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=err, transient=True, redirect_stdout=False) as progress:
        task = progress.add_task(escape(printable(description)), total=total or None)
        yield lambda count: progress.advance(task, count)
