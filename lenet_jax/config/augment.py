"""The `augment` group: random changes to each training image, drawn anew at every step."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat

from lenet_jax.config.spec import TRACED, Fraction, Spec

Probability = Annotated[float, Field(ge=0, le=1)]


class Shift(Spec):
    """Moves by up to `pixels` whole pixels along each axis."""

    type: Literal["shift"]
    pixels: Annotated[NonNegativeFloat, TRACED]


class Flip(Spec):
    """Mirrors left and right, or top and bottom."""

    type: Literal["flip"]
    axis: Literal["horizontal", "vertical"] = "horizontal"
    probability: Annotated[Probability, TRACED] = 0.5


class Rotate(Spec):
    """Turns about the centre by up to `degrees` either way."""

    type: Literal["rotate"]
    degrees: Annotated[float, Field(ge=0, le=180), TRACED]


class Zoom(Spec):
    """Scales by a factor within 1 +- `amount`, then widens and flattens by one within 1 +- `squeeze`."""

    type: Literal["zoom"]
    amount: Annotated[Fraction, TRACED]
    squeeze: Annotated[Fraction, TRACED] = 0.0


class Shear(Spec):
    """Slants sideways by up to `degrees` either way."""

    type: Literal["shear"]
    degrees: Annotated[float, Field(ge=0, lt=90), TRACED]


class Elastic(Spec):
    """Bends the image: the points of a `grid` x `grid` mesh each move by up to `pixels`, and the rest follows."""

    type: Literal["elastic"]
    pixels: Annotated[NonNegativeFloat, TRACED]
    grid: Annotated[int, Field(ge=2, le=64)] = 4


class Cutout(Spec):
    """Paints a square mid-grey. Its side is the share `size` of the image's shorter side."""

    type: Literal["cutout"]
    size: Annotated[Fraction, TRACED]


class Tone(Spec):
    """`brightness` scales the pixels, and `contrast` their distance from the image's mean, within 1 +- `amount`."""

    type: Literal["brightness", "contrast"]
    amount: Annotated[Probability, TRACED]


Operation = Annotated[Shift | Flip | Rotate | Zoom | Shear | Elastic | Cutout | Tone, Field(discriminator="type")]


class AugmentSpec(Spec):
    """A list of operations."""

    name: str
    operations: Annotated[tuple[Operation, ...], Field(max_length=100)]
