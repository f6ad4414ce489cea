"""Pictures as a Python program holds them: arrays, PIL images and paths, one or many."""

import os
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from lenet_jax.config.shapes import Shape
from lenet_jax.data.pixels.decode import flatten
from lenet_jax.data.pixels.fitting import Fitted, Fitter
from lenet_jax.errors import UserError
from lenet_jax.inference.inputs import fit_array, read_paths

_PIXELS_AT_ONCE = 2**22


def read_objects(images: Any, fitter: Fitter) -> Iterator[Fitted]:
    """Prepared images, in order."""
    if isinstance(images, str | os.PathLike | Image.Image):
        images = [images]
    if hasattr(images, "__array__") and np.asarray(images).dtype.kind not in "OU":
        arrays = np.asarray(images)
        if arrays.shape[:1] != (0,):
            yield from fit_array(arrays[None] if _is_one(arrays.shape, fitter.shape) else arrays, fitter)
        return
    if not isinstance(images, Iterable) or isinstance(images, bytes):
        raise UserError(f"cannot label this {type(images).__name__}. Pass arrays, PIL images or paths.")
    items = (Path(item) if isinstance(item, str | os.PathLike) else _pixels(item) for item in images)
    # Neighbours of one kind go together, because the network scores a batch in the time of one image.
    for kind, group in groupby(items, lambda item: None if isinstance(item, Path) else (item.shape, item.dtype)):
        yield from _read_alike(group, kind and kind[0], fitter)


def _read_alike(items: Iterator[Any], shape: tuple[int, ...] | None, fitter: Fitter) -> Iterator[Fitted]:
    if shape is None:
        yield from (batch.fitted for batch in read_paths(items, fitter))
        return
    while some := list(islice(items, max(1, _PIXELS_AT_ONCE // int(np.prod(shape))))):
        yield from fit_array(np.stack(some), fitter)


def _pixels(item: Any) -> np.ndarray:
    if isinstance(item, Image.Image):
        return np.asarray(flatten(ImageOps.exif_transpose(item)))
    pixels = np.asarray(item)
    if not 1 <= pixels.ndim <= 3 or not pixels.size:
        raise UserError(f"found a {type(item).__name__} of shape {pixels.shape} where one image should be.")
    return pixels


def _is_one(found: tuple[int, ...], model: Shape) -> bool:
    """Whether an array of this shape is a single image, and not a stack of grey images or of flat rows."""
    area = model.height * model.width
    if len(found) == 2:
        return found == model[:2] or found[1] not in (area, 3 * area, 28 * 28)
    if len(found) == 3:
        return model.channels == found[0] == 3 if found[1:] == model[:2] else found[2] in (1, 3, 4)
    return len(found) == 1
