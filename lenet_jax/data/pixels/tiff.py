"""TIFF files of which Pillow would lose something: pages, extra bands, or deep samples."""

import io
import logging
import math
from itertools import islice
from typing import Any

import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from lenet_jax.config.data import MAX_CHANNELS
from lenet_jax.data.limits import MAX_PIXELS
from lenet_jax.data.pixels.samples import TOO_LARGE, Samples
from lenet_jax.errors import UserError

_MOST_PAGES = 1_000  # That are looked at, previews included.
_PLAIN_VALUES = (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB)

tifffile.logger().addHandler(logging.NullHandler())  # Its remarks on odd tags would go to the terminal.


def read_tiff(content: bytes, deep_colour: bool) -> tuple[Samples, object] | None:
    """The bands of all pages, and their orientation tag. `None` for a plain picture, which is left to Pillow."""
    with tifffile.TiffFile(io.BytesIO(content)) as file:
        first, *others = (page.aspage() for page in islice(file.pages, _MOST_PAGES))
        # A page of another size is a preview, or a level of a pyramid.
        pages = [first, *(page for page in others if page.shape == first.shape and not page.is_mask)]
        if _is_plain(pages, deep_colour):
            return None
        if (bands := len(pages) * first.samplesperpixel * first.imagedepth) > MAX_CHANNELS:
            raise UserError(f"its {bands:,} pages or bands are past the limit of {MAX_CHANNELS} channels")
        if first.imagelength * first.imagewidth > MAX_PIXELS or len(pages) * math.prod(first.shape) > 4 * MAX_PIXELS:
            raise UserError(TOO_LARGE)
        values = np.dstack([_bands(page) for page in pages])
        in_colour = first.photometric == PHOTOMETRIC.RGB
        samples = (
            Samples.with_alpha(values) if len(pages) == 1 and _has_alpha(first) else Samples(values, None, in_colour)
        )
        return samples, first.tags.valueof("Orientation")


def _is_plain(pages: list[Any], deep_colour: bool) -> bool:
    page = pages[0]
    in_colour = page.photometric == PHOTOMETRIC.RGB
    if len(pages) > 1 or page.photometric not in _PLAIN_VALUES:
        return len(pages) == 1
    has_extra_bands = page.samplesperpixel > (3 if in_colour else 1) + _has_alpha(page)
    most_bits = 16 if in_colour and not deep_colour else 8
    return not has_extra_bands and page.bitspersample <= most_bits and page.dtype.kind in "ub"


def _has_alpha(page: Any) -> bool:
    colours = 3 if page.photometric == PHOTOMETRIC.RGB else 1
    return page.samplesperpixel == colours + 1 and EXTRASAMPLE.UNSPECIFIED not in page.extrasamples


def _bands(page: Any) -> np.ndarray:
    """A page as [height, width, bands], in which larger is lighter."""
    planes = page.asarray(maxworkers=1).reshape(page.shaped)  # [planes, depth, height, width, samples]
    values = np.moveaxis(planes, (2, 3), (0, 1)).reshape(page.imagelength, page.imagewidth, -1)
    if values.dtype == bool:
        values = values * np.uint8(255)
    if page.photometric != PHOTOMETRIC.MINISWHITE:
        return values
    if values.dtype.kind == "u" and page.bitspersample > 1:
        return (2**page.bitspersample - 1) - values
    return 1 - values if values.dtype.kind == "f" else ~values
