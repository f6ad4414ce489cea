"""Reading stored files, which may be a stranger's: as plain data, within limits, and of a known format version."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import ValidationError

from lenet_jax.errors import UserError
from lenet_jax.text import listed

FORMAT_VERSION = 2
MAX_TEXT_BYTES = 256 * 2**20
PLUGINS = "plugins"

# What parsers raise on bad bytes, and what indexing raises on well-formed data of the wrong layout.
_DAMAGE = (ValueError, LookupError, TypeError, ArithmeticError, EOFError, RuntimeError, MemoryError, zlib.error)


@contextmanager
def reading(path: Path, *errors: type[Exception], limit: int | None = MAX_TEXT_BYTES) -> Iterator[None]:
    """Turn every way in which reading `path` can fail into a `UserError`. `errors` are its parser's own."""
    damage = _DAMAGE + errors
    try:
        if not path.is_file():
            raise UserError(f"{path}: there is no such file. Check the path, and that the run finished.")
        if limit is not None and path.stat().st_size > limit:
            raise UserError(f"{path}: the file is past the limit of {limit:,} bytes, so no run wrote it.")
        yield
    except OSError as error:
        raise UserError(f"{path}: the file cannot be read ({error.strerror or error}).") from None
    except damage as error:
        _refuse_without_plugins(path, error)
        raise UserError(
            f"{path}: the file is damaged, or is not from lenet_jax ({_cause(error)}). Copy it again, or train anew."
        ) from None


def _refuse_without_plugins(path: Path, error: BaseException) -> None:
    """A name that nothing here has is no damage: it is the user's own code, which a stored file never loads."""
    details = error.errors() if isinstance(error, ValidationError) else []
    unknown = [detail["ctx"] for detail in details if detail["type"] == "unknown_entry" and detail["ctx"]["name"]]
    if not unknown:
        return
    needed = listed(list(dict.fromkeys(f"the {entry['noun']} `{entry['name'][:80]}`" for entry in unknown)), 10)
    message = f"{path}: this needs a plug-in, for {needed}. Add `--plugin FILE.py` or, in Python, import it first."
    if copies := sorted(map(str, (path.parent / PLUGINS).glob("*.py"))):
        message += f" The run keeps a copy, which is code, so read it before you use it: {listed(copies)}"
    raise UserError(message) from None


def _cause(error: BaseException) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        text = ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))
    else:
        text = f"{error} is missing" if isinstance(error, KeyError) else str(error)
    return " ".join(text.split())[:200]


def check_version(path: Path, version: object) -> None:
    """Refuse a format that this release does not know. Call it inside `reading`."""
    if type(version) is not int or version < 1:
        raise ValueError(f"its format version is {version!r}")
    if version > FORMAT_VERSION:
        raise UserError(
            f"{path}: the file has the newer format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade lenet_jax."
        )
