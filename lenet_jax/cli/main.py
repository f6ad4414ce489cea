"""The entry point: picks the subcommand, and turns mistakes into messages and exit codes."""

import importlib
import sys
from collections.abc import Sequence

from lenet_jax.cli.terminal import note
from lenet_jax.errors import UserError

# Each is a module here with `run(arguments) -> exit code`, imported only when it is called.
SUBCOMMANDS = ("inspect", "reproduce", "compare", "resume", "predict", "evaluate", "export")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    name = words.pop(0) if words and words[0] in SUBCOMMANDS else "train"
    try:
        return importlib.import_module(f"lenet_jax.cli.{name}").run(words)
    except UserError as error:
        note(f"Error: {error}", style="red")
        return 2
    except KeyboardInterrupt:
        note("Interrupted.")
        return 130
