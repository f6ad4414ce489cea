"""The whole config of one run."""

import math
from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from lenet_jax.config.augment import AugmentSpec
from lenet_jax.config.data import DataSpec
from lenet_jax.config.layers import ModelSpec
from lenet_jax.config.optim import Optim, Schedule
from lenet_jax.config.spec import TRACED, Fraction, Spec

AUTO_EPOCHS = 3
AUTO_STEPS = 1_500


class TrainSpec(Spec):
    """The `train` section. Its default values are in `conf/config.yaml`."""

    epochs: Annotated[int, Field(ge=1, le=1_000_000)] | Literal["auto"]
    batch_size: PositiveInt
    loss: Literal["cross_entropy", "msle"]
    label_smoothing: Annotated[Fraction, TRACED]
    average: Annotated[Fraction | None, TRACED]
    patience: PositiveInt | None
    views: Literal[1, 2, 6]
    precision: Literal["float32", "bfloat16"]
    deterministic: bool
    init_from: str | None
    log_every: PositiveInt
    checkpoint_seconds: PositiveFloat
    tensorboard: bool

    def epochs_for(self, examples: int) -> int:
        """The number of epochs. `auto` is three, or as many more as a small set needs to be trained properly."""
        if self.epochs == "auto":
            return max(AUTO_EPOCHS, math.ceil(AUTO_STEPS / math.ceil(examples / self.batch_size)))
        return self.epochs


class Config(Spec):
    """Everything that decides a run."""

    model: ModelSpec
    data: DataSpec
    optim: Optim
    schedule: Schedule
    augment: AugmentSpec
    train: TrainSpec
    seed: Annotated[int, Field(ge=0, lt=2**32)]
    device: Literal["auto", "cpu", "gpu", "tpu"]
    devices: PositiveInt | Literal["auto"]
