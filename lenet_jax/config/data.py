"""The `data` group, and the preprocessing that a model stores."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from lenet_jax.config.shapes import Shape
from lenet_jax.config.spec import Fraction, Spec

Fit = Literal["crop", "pad", "stretch"]
Cleanup = Literal["digits", "none"]
HoldOut = NonNegativeInt | Fraction | Literal["auto"]


class DataSpec(Spec):
    """Where the images are, and how they are prepared and split."""

    name: str
    path: str | None = None
    size: PositiveInt | tuple[PositiveInt, PositiveInt] | Literal["auto"] = "auto"
    fit: Fit = "crop"
    channels: Literal[1, 3, "auto"] = "auto"
    normalize: Literal["standard", "unit"] | tuple[float, float] = "standard"
    cleanup: Cleanup = "none"
    validation: HoldOut = "auto"
    test: HoldOut = "auto"
    limit_train: PositiveInt | None = None
    limit_test: PositiveInt | None = None
    folds: Annotated[int, Field(ge=2)] | None = None
    fold: NonNegativeInt = 0
    class_weights: Literal["none", "balanced"] = "none"
    seed: NonNegativeInt = 0


class Preprocessing(Spec):
    """How a picture becomes a network's input: fitted to `shape`, then `byte * scale + offset` for each channel."""

    height: PositiveInt
    width: PositiveInt
    channels: Literal[1, 3]
    fit: Fit
    scale: tuple[float, ...]
    offset: tuple[float, ...]
    cleanup: Cleanup

    @property
    def shape(self) -> Shape:
        return Shape(self.height, self.width, self.channels)
