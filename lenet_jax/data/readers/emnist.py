"""What EMNIST's files do not say themselves: the names of the classes, and that the images are transposed."""

import re
import string

import numpy as np

_MERGED = dict(enumerate(string.digits + string.ascii_uppercase + "abdefghnqrt"))
_CLASSES = {
    "balanced": _MERGED,
    "bymerge": _MERGED,
    "byclass": dict(enumerate(string.digits + string.ascii_uppercase + string.ascii_lowercase)),
    "letters": dict(enumerate(string.ascii_uppercase, start=1)),
    "digits": dict(enumerate(string.digits)),
    "mnist": dict(enumerate(string.digits)),
}
_SIDE = 28


def classes(filename: str) -> dict[int, str] | None:
    """The class of each label in a file such as `emnist-letters-train.csv`; `None` if the file is not EMNIST's."""
    match = re.match(r"emnist-([a-z]+)-", filename)
    return _CLASSES.get(match[1]) if match else None


def prefix(split: str | None) -> str:
    """How the names of the files of a `data.split` start."""
    return f"emnist-{split or 'balanced'}-"


def upright(images: np.ndarray, filename: str) -> np.ndarray:
    """Turn EMNIST's images, which may be flat rows. Those of any other file are left as they are."""
    if not classes(filename):
        return images
    if images.shape[1:] == (_SIDE * _SIDE,):
        return images.reshape(-1, _SIDE, _SIDE).swapaxes(1, 2).reshape(images.shape)
    return images.swapaxes(1, 2) if images.ndim == 3 else images
