"""Paths as users give them, writing files whole, and where caches live."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from lenet_jax.errors import UserError

PathLike = str | os.PathLike[str]


def expanded(path: PathLike) -> Path:
    """A path with a leading `~` replaced, which a shell leaves alone after `key=`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111  Unlike pathlib's, this accepts a name such as `~draft`.


@contextmanager
def writing(path: Path, advice: str = "Choose another place.") -> Iterator[None]:
    """Report a failure to write where the user asked as a `UserError`."""
    try:
        yield
    except OSError as error:
        raise UserError(f"{path}: it cannot be written ({error.strerror or error}). {advice}") from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once it is written, so that no reader sees half a file."""
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes | str) -> None:
    """Write a file atomically. Text is UTF-8."""
    with replacing(path) as scratch:
        scratch.write_bytes(content.encode(errors="backslashreplace") if isinstance(content, str) else content)


def cache_folder(name: str) -> Path:
    """The path of one of this user's caches. `LENET_JAX_CACHE` moves them all."""
    return Path(os.environ.get("LENET_JAX_CACHE") or platformdirs.user_cache_path("lenet_jax", appauthor=False)) / name
