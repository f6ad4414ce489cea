"""The entry point: picks the subcommand, and turns mistakes into messages and exit codes."""

import gc
import importlib
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from lenet_jax.cli.terminal import note
from lenet_jax.errors import LostPeerError, UserError

# Each is a module here with `run(arguments) -> exit code`, imported only when it is called.
SUBCOMMANDS = ("inspect", "reproduce", "compare", "resume", "predict", "evaluate", "export")


def main(arguments: Sequence[str]) -> int:
    """Run one command and return its exit code."""
    name, *words = arguments if arguments and arguments[0] in SUBCOMMANDS else ("train", *arguments)
    try:
        return importlib.import_module(f"lenet_jax.cli.{name}").run(words)
    except UserError as error:
        note(f"Error: {error}", style="red")
        return 2
    except OSError as error:
        note(f"Error: {error}", style="red")
        return 1
    except LostPeerError as error:
        note(str(error))
        _abandon(1)
    except KeyboardInterrupt:
        note("Interrupted.")
        _abandon(130)


def program() -> int:
    """`main` as a whole process."""
    # Importing jax makes a million objects that all stay alive. Collecting less often, and not at exit, saves 0.4 s.
    gc.set_threshold(200_000)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    code = main(sys.argv[1:])
    gc.freeze()
    return code


def _abandon(code: int) -> NoReturn:
    """Exit without waiting for threads that are compiling, or for processes that will never answer."""
    sys.stdout.flush()
    os._exit(code)
