"""Segmentation masks that lie beside their photos, and must not be trained on as if they were photos."""

import re
import warnings
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from lenet_jax.data.files.entries import Entry

MASK_NAME = re.compile("ma(sk|ps/)")
_SAMPLE = 15
_SIDE = 128  # A picture is judged by about this many pixels along each side.
_MOST_MIDTONES = 0.25
_MOST_LEVELS = 4
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "PPM", "WEBP")
# `1_mask.png` and `masks/1.png` also have the stem of `1.jpg` and `images/1.jpg`.
_MASK_WORD = re.compile(
    r"[ _-]mask([ _-]\d)?$|(^|(?<=/))(images|(annotations/)?(masks|trimaps))/(?=[^/]*$)", re.IGNORECASE
)


def find_masks(pictures: Sequence[Entry]) -> set[str]:
    """The names of the masks, if most photos have one. No file is opened unless most stems are repeated."""
    stems = [picture.name.rpartition(".")[0] or picture.name for picture in pictures]
    if MASK_NAME.search("".join(stems).lower()):
        stems = [_MASK_WORD.sub("", stem) for stem in stems]
    if 3 * len(set(stems)) > 2 * len(stems):
        return set()
    by_stem = defaultdict(list)
    for stem, picture in zip(stems, pictures, strict=True):
        by_stem[stem].append(picture)
    shared = [group for group in by_stem.values() if len(group) > 1]
    if not any(map(_masks_among, shared[:: len(shared) // _SAMPLE + 1])):
        return set()
    found = list(filter(None, map(_masks_among, shared)))
    return {name for names in found for name in names} if 2 * len(found) > len(by_stem) else set()


def _masks_among(namesakes: Sequence[Entry]) -> list[str]:
    """The files that are nearly two-valued, and of the size of one that is clearly less so."""
    looks = {file.name: look for file in namesakes if (look := _look_at(file))}
    return [
        name
        for name, (size, midtones) in looks.items()
        if midtones < _MOST_MIDTONES and any(size == other and more > 2 * midtones for other, more in looks.values())
    ]


def _look_at(file: Entry) -> tuple[list[int], float] | None:
    """A picture's sides, and its midtones as a multiple of its dark or its light pixels, whichever are fewer."""
    from PIL import Image

    try:
        with warnings.catch_warnings(action="ignore"), file.open() as stream:
            picture = Image.open(stream, formats=_FORMATS)
            sides = sorted(picture.size)  # Only the photo may be marked as turned.
            picture.draft(None, (4 * _SIDE, 4 * _SIDE))
            step = max(1, min(picture.size) // _SIDE)
            grey = np.asarray(picture.convert("F"))[::step, ::step]
    except Exception:  # Pillow raises almost anything on a damaged file, which the decoder will report.
        return None
    if len(levels := np.unique(grey)) <= _MOST_LEVELS:
        return sides, 0.0
    margin = (levels[-1] - levels[0]) / 8
    dark, light = np.sum(grey <= levels[0] + margin), np.sum(grey >= levels[-1] - margin)
    return sides, (grey.size - dark - light + 1) / max(1, min(dark, light))
