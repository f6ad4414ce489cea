"""The `data` group, and the preprocessing that a model stores."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from lenet_jax.config.shapes import Shape
from lenet_jax.config.spec import Fraction, Spec

Fit = Literal["crop", "pad", "stretch"]
Cleanup = Literal["digits", "none"]
HoldOut = NonNegativeInt | Fraction | Literal["auto"]
Depth = Literal["8-bit", "integer", "float"]
Range = tuple[float, float]
"""The values that stand for black and for white."""
MAX_CHANNELS = 16
Channels = Annotated[int, Field(ge=1, le=MAX_CHANNELS)]
Side = Annotated[int, Field(ge=1, le=4096)]

# Each is the name of a reader in `data/readers/`. Where files of several lie together, the first is the likeliest data.
FORMATS = ("idx", "npz", "parquet", "csv", "folder")
NAMED_SETS = ("mnist", "fashion_mnist", "kmnist", "emnist", "cifar10", "cifar100")
if TYPE_CHECKING:
    DataName = str
else:
    DataName = Literal[*NAMED_SETS, *FORMATS, "arrays"]
GROUP_WORDS = ("auto", "none", "copies", "folder")  # Any other `data.group` is a column or a regular expression.

# The keys that mean something for only some kinds of data.
ONLY_FOR = {
    "skip_unreadable": ("folder", "csv", "parquet"),
    "label_column": ("folder", "csv", "parquet"),
    "image_column": ("folder", "csv", "parquet"),
    "label_pattern": ("folder",),
    "shape": ("csv", "idx", "npz", "parquet", "arrays"),
    "split": ("emnist",),
}


class DataSpec(Spec):
    """Where the images are, and how they are prepared and split."""

    name: DataName
    path: Annotated[str, Field(min_length=1)] | None = None
    size: Side | tuple[Side, Side] | Literal["auto"] = "auto"
    fit: Fit | Literal["auto"] = "auto"
    channels: Channels | Literal["auto"] = "auto"
    range: Range | Literal["auto", "full"] = "auto"
    normalize: Literal["standard", "unit"] | Range | Annotated[tuple[Range, ...], Field(min_length=1)] = "standard"
    cleanup: Cleanup | Literal["auto"] = "auto"
    group: Annotated[str, Field(min_length=1)] = "auto"
    validation: HoldOut = "auto"
    test: HoldOut = "auto"
    limit_train: PositiveInt | None = None
    limit_test: PositiveInt | None = None
    folds: Annotated[int, Field(ge=2)] | None = None
    fold: NonNegativeInt = 0
    class_weights: Literal["none", "balanced"] = "none"
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    skip_unreadable: bool = False
    label_column: str | int | None = None
    image_column: str | int | None = None
    label_pattern: Annotated[str, Field(min_length=1)] | None = None
    shape: tuple[Side, Side] | None = None
    split: Literal["balanced", "byclass", "bymerge", "digits", "letters", "mnist"] | None = None

    @model_validator(mode="after")
    def _keys_suit_the_data(self) -> Self:
        if self.name in FORMATS and self.path is None:
            raise ValueError(f"`data={self.name}` needs to know where the data is. Add `data.path=...`.")
        if self.name == "arrays" and self.path is not None:
            raise ValueError("`data.path` has no effect on arrays that are passed from Python. Remove one of the two.")
        for key, names in ONLY_FOR.items():
            if self.name not in names and getattr(self, key) != DataSpec.model_fields[key].default:
                raise ValueError(f"`data.{key}` has no effect on `data={self.name}`. It is for {', '.join(names)}.")
        if any(black == white for black, white in self.normalized_ends):
            raise ValueError("`data.normalize` maps black and white to one value. Give a range, such as [-1, 1].")
        if isinstance(self.range, tuple) and self.range[0] == self.range[1]:
            raise ValueError("`data.range` has one value for black and for white. Give two, such as [0, 4095].")
        return self

    @property
    def normalized_ends(self) -> tuple[Any, ...]:
        """What black and white become: one pair for all channels, a pair for each, or none if the data decides."""
        if isinstance(self.normalize, str):
            return ((0.0, 1.0),) if self.normalize == "unit" else ()
        return self.normalize if isinstance(self.normalize[0], tuple) else (self.normalize,)

    @model_validator(mode="after")
    def _splits_agree(self) -> Self:
        if self.folds is None and self.fold:
            raise ValueError("`data.fold` has no effect without `data.folds`. Add one, such as `data.folds=5`.")
        if self.folds is not None and self.fold >= self.folds:
            raise ValueError(f"`data.fold` is {self.fold}, but {self.folds} folds are numbered 0 to {self.folds - 1}.")
        if self.folds is not None and self.validation != "auto":
            raise ValueError(
                "`data.validation` has no effect with `data.folds`, where a fold is the validation split. "
                "Set `data.validation=auto`."
            )
        if self.test == 0 and self.limit_test is not None:
            raise ValueError("`data.limit_test` has no effect with `data.test=0`. Remove one of the two.")
        return self


class Preprocessing(Spec):
    """How a picture becomes a network's input.

    Its samples become bytes by `range`. It is fitted to `shape`, and each channel becomes `byte * scale + offset`.
    """

    height: PositiveInt
    width: PositiveInt
    channels: Channels
    fit: Fit
    scale: tuple[float, ...]
    offset: tuple[float, ...]
    cleanup: Cleanup
    range: Range = (0.0, 255.0)
    depth: Depth = "8-bit"  # Of the samples whose units `range` is in.

    @property
    def shape(self) -> Shape:
        return Shape(self.height, self.width, self.channels)
