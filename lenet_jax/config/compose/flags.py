"""Hydra's flags. Its own parser is private, and takes no flag between two overrides. No Hydra."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from lenet_jax.errors import UserError, suggest
from lenet_jax.files import expanded


@dataclass
class CommandLine:
    """The flags of a command, and the `key=value` words among them."""

    words: list[str] = field(default_factory=list)
    multirun: bool = False
    print_config: bool = False
    config_dir: Path | None = None
    config_name: str | None = None


def read_flags(arguments: Sequence[str]) -> CommandLine:
    line, remaining = CommandLine(), iter(arguments)
    for word in remaining:
        flag, _, value = word.partition("=")
        if not word.startswith("-"):
            line.words.append(word)
        elif word in ("--multirun", "-m"):
            line.multirun = True
        elif flag in ("--cfg", "-c"):
            if (value or next(remaining, "")) != "job":
                raise UserError(f"{flag}: write `--cfg job` to print the config. It is all that there is to print.")
            line.print_config = True
        elif flag in ("--config-dir", "-cd", "--config-path", "-cp"):
            if line.config_dir or not (value := value or next(remaining, "")) or not expanded(value).is_dir():
                raise UserError(f"{flag}: found `{value}`. Expected one folder, with files such as `model/tiny.yaml`.")
            line.config_dir = expanded(value)
        elif flag in ("--config-name", "-cn"):
            if line.config_name or not (value := value or next(remaining, "")):
                raise UserError(f"{flag}: found `{value}`. Expected one name, of a file in the `--config-dir`.")
            line.config_name = value
        elif word not in ("--resolve", "--help", "-h"):  # A printed config is always resolved.
            advice = suggest(flag, ["--multirun", "--cfg", "--config-dir", "--config-name", "--plugin", "--help"])
            raise UserError(f"{flag}: unknown flag. {advice} Settings take no dashes: `train.epochs=5`.")
    return line
