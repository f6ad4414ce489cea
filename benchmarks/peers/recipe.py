"""What a peer needs of the product's resolved config: layers, initial kernels and learning rates."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

Settings = dict[str, Any]


class Data(NamedTuple):
    """Images as uint8 [count, height, width, channels], and their labels."""

    x_train: np.ndarray
    y_train: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray


class Recipe:
    """The config of one of the product's runs, applied to data."""

    def __init__(self, config: Settings, data: Data) -> None:
        if config["train"]["loss"] != "cross_entropy" or config["augment"]["operations"]:
            raise ValueError("the peers know only cross-entropy, without augmentation")
        train, test = slice(config["data"]["limit_train"]), slice(config["data"]["limit_test"])
        self.data = Data(data.x_train[train], data.y_train[train], data.x_test[test], data.y_test[test])
        self.classes = int(data.y_train.max()) + 1
        self.config = config
        self.optim = config["optim"]
        self.batch_size = config["train"]["batch_size"]
        self.epochs = config["train"]["epochs"]
        self.bfloat16 = config["train"]["precision"] == "bfloat16"
        self.steps_per_epoch = math.ceil(len(self.data.x_train) / self.batch_size)
        self.steps = self.epochs * self.steps_per_epoch

    def scale_and_offset(self) -> tuple[float, float]:
        """The network's input is `byte * scale + offset`."""
        if self.config["data"]["normalize"] == "unit":
            return 1 / 255, 0.0
        sample = self.data.x_train[:256]
        return float(1 / sample.std()), float(-sample.mean() / sample.std())

    def rates(self) -> np.ndarray:
        """The learning rate of every step."""
        schedule, step = self.config["schedule"], np.arange(self.steps)
        factors = np.ones(self.steps)
        if schedule["name"] == "steps":
            for start, factor in schedule["factors"]:
                factors[step >= (start if isinstance(start, int) else start * self.steps)] = factor
        elif schedule["name"] == "cosine":
            rise = max(schedule["warmup"] * self.steps, 1)
            fall = (1 + np.cos(np.pi * (step - rise) / max(self.steps - rise, 1))) / 2
            factors = np.where(step + 1 < rise, (step + 1) / rise, schedule["final"] + (1 - schedule["final"]) * fall)
        elif schedule["name"] != "constant":
            raise ValueError(f"the peers have no schedule {schedule['name']}")
        return (self.optim["lr"] * factors).astype(np.float32)


def read_config(run: Path) -> Settings:
    return yaml.safe_load((run / "config.yaml").read_text(encoding="utf-8"))


def features(layer: Settings, classes: int) -> int:
    return classes if layer["features"] == "classes" else layer["features"]


def shortcut(channels: int, stride: int) -> Settings:
    """The convolution that fits a residual block's input to its output."""
    sizes = {"features": channels, "kernel": 1, "stride": stride, "padding": "valid"}
    return {"type": "conv", **sizes, "bias": False, "init": "lecun_normal", "activation": "none"}


def draw_kernel(init: str, shape: tuple[int, ...], random: np.random.Generator) -> np.ndarray:
    """A normal kernel of shape [..., in, out], with the variance of the named initializer."""
    fan_in, fan_out = math.prod(shape[:-1]), math.prod(shape[:-2]) * shape[-1]
    variances = {"lecun": 1 / fan_in, "he": 2 / fan_in} | dict.fromkeys(("glorot", "xavier"), 2 / (fan_in + fan_out))
    return random.standard_normal(shape, np.float32) * math.sqrt(variances[init.split("_")[0]])
