"""The Keras peer, on the backend that `KERAS_BACKEND` names. Its modes are `plain` and `xla`."""

import math
import os
import sys
import time
from typing import Any

if os.environ.get("KERAS_BACKEND") == "tensorflow":
    sys.modules["jax"] = None  # Or TensorFlow would import it, only because another peer needs it installed.

import keras
import numpy as np

from benchmarks.peers.command import main
from benchmarks.peers.recipe import Recipe, Settings, draw_kernel, features, shortcut


class RateTable(keras.optimizers.schedules.LearningRateSchedule):
    def __init__(self, rates: np.ndarray) -> None:
        self.rates = rates

    def __call__(self, step: Any) -> Any:
        return keras.ops.take(keras.ops.convert_to_tensor(self.rates), step)


class Stopwatch(keras.callbacks.Callback):
    """Times the steps without what `fit` sets up for each epoch, and stops them after `limit` seconds."""

    # Or TensorFlow would wait for the loss after every step. On JAX, Keras then reads a loss that it has deleted.
    async_safe = keras.backend.backend() != "jax"

    def __init__(self, limit: float) -> None:
        super().__init__()
        self.limit, self.seconds = limit, 0.0

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        if batch == 0:
            self.start = time.perf_counter()

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if self.seconds + time.perf_counter() - self.start > self.limit:
            self.model.stop_training = True

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.seconds += time.perf_counter() - self.start


class Trainer:
    """Trains by `Model.fit`, from normalized arrays in memory."""

    def __init__(self, recipe: Recipe, mode: str) -> None:
        keras.config.set_dtype_policy("mixed_bfloat16" if recipe.bfloat16 else "float32")
        self.recipe = recipe
        self.inputs, self.labels = self._normalized(recipe.data.x_train), recipe.data.y_train.astype(np.int32)
        self.kernels: list[tuple[Any, str]] = []
        images = keras.Input(self.inputs.shape[1:])
        self.model = keras.Model(images, self._stack(recipe.config["model"]["layers"], images))
        self.parameters = sum(math.prod(weight.shape) for weight in self.model.trainable_weights)
        # On JAX several steps become a scan, inside which a CPU runs convolutions many times slower.
        self.on_jax = keras.backend.backend() == "jax"
        single = self.on_jax and any(len(kernel.shape) == 4 for kernel, _ in self.kernels)
        self.steps_at_once = 1 if single else min(max(recipe.steps_per_epoch // 4, 1), 128)
        self.model.compile(
            self._optimizer(),
            keras.losses.SparseCategoricalCrossentropy(from_logits=True),
            steps_per_execution=self.steps_at_once,
            jit_compile=mode == "xla",
        )
        self.model.optimizer.build(self.model.trainable_weights)
        self.initial = [(item, item.numpy()) for item in (*self.model.weights, *self.model.optimizer.variables)]

    def _normalized(self, images: np.ndarray) -> np.ndarray:
        scale, offset = self.recipe.scale_and_offset()
        inputs = np.multiply(images, scale, dtype=np.float32)
        return np.add(inputs, offset, out=inputs) if offset else inputs

    def _stack(self, layers: list[Settings], x: Any) -> Any:
        for layer in layers:
            x = self._layer(layer, x)
            x = x if layer["activation"] == "none" else keras.layers.Activation(layer["activation"])(x)
        return x

    def _layer(self, layer: Settings, x: Any) -> Any:
        match layer["type"]:
            case "conv":
                padding = layer["padding"]
                if isinstance(padding, int):
                    same = padding == layer["kernel"] // 2 and layer["stride"] == 1
                    x, padding = (x, "same") if same else (keras.layers.ZeroPadding2D(padding)(x), "valid")
                return self._linear(keras.layers.Conv2D, layer, x, layer["kernel"], layer["stride"], padding)
            case "dense":
                return self._linear(keras.layers.Dense, layer, keras.layers.Flatten()(x) if x.ndim == 4 else x)
            case "max_pool" | "avg_pool":
                pool = keras.layers.MaxPooling2D if layer["type"] == "max_pool" else keras.layers.AveragePooling2D
                return pool(layer["size"], layer["stride"], layer["padding"])(x)
            case "global_avg_pool":
                return keras.layers.GlobalAveragePooling2D()(x)
            case "batch_norm":
                return keras.layers.BatchNormalization(momentum=layer["momentum"], epsilon=layer["epsilon"])(x)
            case "dropout":
                return keras.layers.Dropout(layer["rate"])(x)
            case "residual":
                y = self._stack(layer["layers"], x)
                projection = [] if y.shape == x.shape else [shortcut(y.shape[3], -(-x.shape[1] // y.shape[1]))]
                return y + self._stack(projection, x)
        raise ValueError(f"the Keras peer has no layer like {layer}")

    def _linear(self, kind: type, layer: Settings, x: Any, *sizes: Any) -> Any:
        built = kind(features(layer, self.recipe.classes), *sizes, use_bias=layer["bias"], kernel_initializer="zeros")
        y = built(x)
        self.kernels.append((built.kernel, layer["init"]))
        return y

    def _optimizer(self) -> keras.optimizers.Optimizer:
        optim = self.recipe.optim
        rate = optim["lr"] if self.recipe.config["schedule"]["name"] == "constant" else RateTable(self.recipe.rates())
        # Under momentum, an L2 term amounts to a larger decoupled decay, which spares Keras a penalty in the loss.
        decay = optim["weight_decay"] + optim["l2"] / (1 - optim["momentum"])
        common = {"global_clipnorm": optim["clip"], "weight_decay": decay or None}
        if optim["name"] == "nesterov":
            optimizer = keras.optimizers.SGD(rate, optim["momentum"], nesterov=True, **common)
        elif optim["name"] == "adam" and not optim["l2"]:
            optimizer = keras.optimizers.Adam(rate, optim["momentum"], optim["beta2"], optim["epsilon"], **common)
        else:
            raise ValueError(f"the Keras peer has no optimizer like {optim}")
        optimizer.exclude_from_weight_decay([item for item in self.model.trainable_weights if len(item.shape) == 1])
        return optimizer

    def warm_up(self) -> None:
        # JAX compiles one program for a full execution, and another for the steps that are left over.
        count = (self.steps_at_once + 1 if self.on_jax else 2) * self.recipe.batch_size
        self.model.fit(self.inputs[:count], self.labels[:count], self.recipe.batch_size, verbose=0)

    def fit(self, seed: int, limit: float) -> tuple[int, float]:
        keras.utils.set_random_seed(seed)
        random = np.random.default_rng(seed)
        for variable, value in self.initial:
            variable.assign(value)
        for kernel, init in self.kernels:
            kernel.assign(draw_kernel(init, tuple(kernel.shape), random))
        watch = Stopwatch(limit)
        self.model.fit(self.inputs, self.labels, self.recipe.batch_size, self.recipe.epochs, 0, [watch])
        return int(self.model.optimizer.iterations.numpy()), watch.seconds

    def accuracy(self) -> float:
        logits = self.model.predict(self._normalized(self.recipe.data.x_test), batch_size=250, verbose=0)
        return float(np.mean(logits.argmax(1) == self.recipe.data.y_test))


if __name__ == "__main__":
    main(Trainer)
