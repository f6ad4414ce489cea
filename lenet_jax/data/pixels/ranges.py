"""From samples of any depth to bytes, by one range from black to white for a whole data set."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lenet_jax.data.scratch import pieces
from lenet_jax.errors import UserError

if TYPE_CHECKING:  # The processes that decode start sooner without pydantic.
    from lenet_jax.config.data import Depth, Range

BYTES = (0.0, 255.0)
FULL_RANGES = ((0.0, 1.0), BYTES, (0.0, 65535.0))
"""Those that files and arrays have by convention."""

_ROUNDING = 1e-3
_FAINTEST = 4  # Samples suit a full range if their peak is within this factor of its white.
_OUTLYING = 2.5  # A value is an outlier if it is this many times as far out as the usual extreme.
_RARE = 0.02  # The share of images that may be outliers.


class Kind(IntEnum):
    """What samples are stored as."""

    BYTE = 0
    UINT16 = 1
    INTEGER = 2
    WHOLE_FLOAT = 3
    FRACTION = 4


_KINDS: dict[Depth, tuple[Kind, ...]] = {
    "8-bit": (Kind.BYTE,),
    "integer": (Kind.UINT16, Kind.INTEGER, Kind.WHOLE_FLOAT),
    "float": (Kind.WHOLE_FLOAT, Kind.FRACTION),
}
_WORDS = ("8-bit", "16-bit", "deep integer", "floating-point", "floating-point")


class Levels(NamedTuple):
    """The kind and the extremes of an image's samples, or of an array's."""

    kind: Kind
    low: float
    high: float

    @classmethod
    def of(cls, samples: np.ndarray) -> Levels:
        if samples.dtype == np.uint8:
            return cls(Kind.BYTE, *BYTES)
        extremes = np.array([(piece.min(), piece.max()) for piece in pieces(samples)], np.float64)
        if not np.isfinite(extremes).all():
            raise UserError("some pixels are missing, infinite or not numbers. Fill them in, or remove those images.")
        if samples.dtype.kind == "f":
            whole = all(np.array_equal(piece, np.rint(piece)) for piece in pieces(samples))
            kind = Kind.WHOLE_FLOAT if whole else Kind.FRACTION
        else:
            kind = Kind.UINT16 if (samples.dtype.kind, samples.dtype.itemsize) == ("u", 2) else Kind.INTEGER
        return cls(kind, float(extremes.min()), float(extremes.max()))

    @property
    def could_be_bytes(self) -> bool:
        return self.kind != Kind.FRACTION and self.low >= 0 and self.high <= 255

    @property
    def word(self) -> str:
        return _WORDS[self.kind]


@dataclass(frozen=True)
class Scale:
    """A range, and the depth of the samples whose units it is in."""

    range: Range = BYTES
    depth: Depth = "8-bit"

    def suits(self, found: Levels) -> bool:
        """Whether samples are of the depth that the range is for."""
        return found.kind in _KINDS[self.depth]

    def range_for(self, found: Levels, in_file: bool) -> Range:
        """The range for some samples. Those of another depth get their own full range, if ours is a full one too."""
        same_depth, white = self.suits(found), self.range[1]
        if self.range in FULL_RANGES:
            same_units = found.high < _FAINTEST * white and (in_file or white == 1 or found.high > 1)
            return self.range if same_depth and same_units else _full_range(found, in_file)
        if same_depth or (self.depth == "8-bit" and found.could_be_bytes and not in_file):
            return self.range
        raise UserError(
            f"it has {found.word} samples, but the training images have {self.depth} ones, "
            f"from {self.range[0]:g} (black) to {white:g} (white). Give it in that form."
        )


def _full_range(found: Levels, in_file: bool) -> Range:
    """An array's type says less than a file's, because programs widen their arrays freely."""
    if found.kind == Kind.UINT16 and (in_file or found.high > 255):
        return FULL_RANGES[2]
    if found.low >= -_ROUNDING and found.high <= 1 + _ROUNDING:
        return FULL_RANGES[0]
    almost_fractions = found.kind == Kind.FRACTION and found.high < _FAINTEST
    if found.low < -_ROUNDING or almost_fractions or found.high >= (65535.5 if in_file else 255.5):
        raise UserError(
            f"its pixels run from {found.low:g} to {found.high:g}, which is neither 0-1 nor 0-255. "
            "Scale them as the training images are."
        )
    return BYTES if found.high < 255.5 else FULL_RANGES[2]


def as_bytes(samples: np.ndarray, by: Range) -> np.ndarray:
    """uint8, with what lies beyond black or white clipped."""
    black, white = by
    if samples.dtype == np.uint8 and by == BYTES:
        return samples
    with np.errstate(over="ignore"):
        scaled = (samples - np.float32(black) if black else samples) * np.float32(255 / (white - black))
    return scaled.round().clip(0, 255).astype(np.uint8)


def content_of(samples: np.ndarray, scaled: np.ndarray, by: Range) -> np.ndarray:
    """What an image's hash is taken of: the same for 0-1 as for 0-255, and unmoved by a range that was measured."""
    if samples.dtype == np.uint8:
        return np.ascontiguousarray(samples)
    return np.ascontiguousarray(scaled if by in FULL_RANGES else samples.astype("<f4"))


def sound_extremes(images: np.ndarray) -> np.ndarray:
    """The darkest and the lightest value [count, 2] of each image, without its lone dead and hot pixels."""
    images = _without_filler(images.astype(np.float64))
    values = images.reshape(len(images), -1)
    if min(images.shape[1:3]) < 2:
        return np.stack([values.min(axis=1), values.max(axis=1)], axis=1)
    # The middle two values of each 2x2 block. A true feature, however small, fills three pixels of some block.
    least, most = np.minimum(images[:, 1:], images[:, :-1]), np.maximum(images[:, 1:], images[:, :-1])
    middle = np.maximum(least[:, :, 1:], least[:, :, :-1]), np.minimum(most[:, :, 1:], most[:, :, :-1])
    low, high = np.maximum(*middle).min(axis=(1, 2, 3)), np.minimum(*middle).max(axis=(1, 2, 3))
    return _without_outliers(values, np.minimum(low, high), np.maximum(low, high))


def _without_filler(images: np.ndarray) -> np.ndarray:
    """Scans and maps mark where there is no data by one value, such as -9999, that lies far below all others."""
    axes = 1, 2, 3
    lowest, highest = images.min(axes, keepdims=True), images.max(axes, keepdims=True)
    second = np.where(images > lowest, images, highest).min(axes, keepdims=True)
    is_filler = (second - lowest > _OUTLYING * (highest - second)) & (highest > second)
    return np.maximum(images, np.where(is_filler, second, lowest))


def _without_outliers(values: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The extremes [rows, 2] of each row, among its values that are not far beyond its usual `low` and `high`."""
    reach = _OUTLYING * (high - low)
    sound = (values >= (high - reach)[:, None]) & (values <= (low + reach)[:, None])
    return np.stack([values.min(1, where=sound, initial=np.inf), values.max(1, where=sound, initial=-np.inf)], axis=1)


def choose_scale(levels: np.ndarray, extremes: np.ndarray, wanted: Range | None, in_files: bool) -> Scale:
    """The scale for training images with these `Levels` as rows and these sound extremes. The commonest depth rules."""
    kinds = levels[:, 0]
    if np.mean(kinds == Kind.BYTE) >= 0.5:
        return Scale(wanted or BYTES)
    depth: Depth = "float" if Kind.FRACTION in kinds and np.median(kinds) >= Kind.WHOLE_FLOAT else "integer"
    own = np.isin(kinds, _KINDS[depth])
    found = Levels(Kind(kinds[own].max()), float(levels[own, 1].min()), float(levels[own, 2].max()))
    if found.could_be_bytes and not in_files and (wanted or BYTES) != FULL_RANGES[0] and found.high > 1:
        return Scale(wanted or BYTES)
    return Scale(wanted or _measured_range(found, extremes[own]), depth)


def too_faint(levels: np.ndarray) -> np.ndarray:
    """Which rows of `Levels` are 16-bit images that their full range would leave almost black."""
    return (levels[:, 0] == Kind.UINT16) & (levels[:, 2] > 0) & (_FAINTEST * levels[:, 2] < FULL_RANGES[2][1])


def _measured_range(found: Levels, extremes: np.ndarray) -> Range:
    varied = extremes[:, 0] < extremes[:, 1]  # A blank image may be all filler.
    extremes = extremes[varied] if varied.any() else extremes
    low = np.quantile(extremes[:, :1], _RARE, axis=0, method="higher")
    high = np.quantile(extremes[:, 1:], 1 - _RARE, axis=0, method="lower")
    black, white = _without_outliers(extremes.reshape(1, -1), np.minimum(low, high), np.maximum(low, high))[0]
    if black >= white:
        black, white = found.low, found.high
    for full in FULL_RANGES:
        if found.low >= -_ROUNDING and found.high <= full[1] + _ROUNDING:
            if found.could_be_bytes or _FAINTEST * (white - black) > full[1] or black == white:
                return full
            break
    return float(f"{black:.7g}"), float(f"{white if white > black else black + 1:.7g}")
