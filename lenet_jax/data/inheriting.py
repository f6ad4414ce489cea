"""Preparing images as a stored model's own were, for a run that starts from its weights."""

from collections.abc import Callable
from typing import Any

from lenet_jax.config.data import DataSpec, Preprocessing
from lenet_jax.data.dataset import Dataset
from lenet_jax.data.pixels.ranges import FULL_RANGES
from lenet_jax.data.preprocessing import SAMPLE, is_on_black


def inheriting(spec: DataSpec, source: Preprocessing, load: Callable[[DataSpec], Dataset]) -> DataSpec:
    """The spec with the source's choices wherever it leaves them to the data, as far as they suit its images."""

    def filled(spec: DataSpec, **choices: Any) -> DataSpec:
        return spec.model_copy(update={key: value for key, value in choices.items() if getattr(spec, key) == "auto"})

    spec = filled(spec, size=(source.height, source.width), channels=source.channels, fit=source.fit)
    if spec.normalize == "standard" and spec.channels == source.channels:
        ends = ((offset, offset + 255 * scale) for scale, offset in zip(source.scale, source.offset, strict=True))
        spec = spec.model_copy(update={"normalize": tuple(ends)})
    if spec.range == "auto" and (source.depth != "8-bit" or source.range not in FULL_RANGES):
        dataset = load(ranged := filled(spec, range=source.range))
        # A range means nothing for samples in other units.
        spec = ranged if dataset.preprocessing.depth == source.depth else spec
    if source.cleanup == "digits" and is_on_black(load(spec).train.images(slice(SAMPLE))):
        spec = filled(spec, cleanup="digits")
    return spec
