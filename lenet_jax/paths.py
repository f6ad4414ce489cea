"""Paths as users give them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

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
