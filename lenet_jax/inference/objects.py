"""Pictures as a Python program holds them: arrays, PIL images and paths, one or many."""

import os
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from lenet_jax.config.shapes import Shape
from lenet_jax.data.pixels.decode import from_picture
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
    # Neighbours of one kind go together, because the network scores a batch in the time of one image.
    for _, group in groupby(map(_checked, images), _kind):
        yield from _read_alike(next(group), group, fitter)  # noqa: B031


def _kind(item: Any) -> object:
    return (item.shape, item.dtype) if isinstance(item, np.ndarray) else isinstance(item, Path) or item.size


def _read_alike(first: Any, rest: Iterator[Any], fitter: Fitter) -> Iterator[Fitted]:
    items = chain([first], rest)
    if isinstance(first, Path):
        yield from (batch.fitted for batch in read_paths(items, fitter))
        return
    while some := list(islice(items, max(1, _PIXELS_AT_ONCE // max(1, int(np.prod(first.size)))))):
        if isinstance(first, Image.Image):
            yield fitter.rasters(len(some), lambda index: from_picture(some[index]))
        else:
            yield from fit_array(np.stack(some), fitter)


def _checked(item: Any) -> Path | Image.Image | np.ndarray:
    if isinstance(item, str | os.PathLike | Image.Image):
        return item if isinstance(item, Image.Image) else Path(item)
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
        return 1 < model.channels == found[0] if found[1:] == model[:2] else found[2] in (1, 3, 4, model.channels)
    return len(found) == 1
