"""Turning Ctrl-C and a scheduler's signals into a request to save and stop."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# SLURM sends SIGUSR2 before a time limit. Windows has no such signal.
STOPPING = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGUSR2") if hasattr(signal, name)]


@contextmanager
def stopping_on_signals(stop: threading.Event, announce: Callable[[], None] | None = None) -> Iterator[None]:
    """Set `stop` on a signal. A second Ctrl-C gives up at once, and the last checkpoint stands."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def handle(number: int, _: object) -> None:
        if stop.is_set() and number == signal.SIGINT:
            raise KeyboardInterrupt
        if announce and not stop.is_set():
            # In a thread, because the signal may have arrived in the middle of printing.
            threading.Thread(target=announce).start()
        stop.set()

    previous = {number: signal.signal(number, handle) for number in STOPPING}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
