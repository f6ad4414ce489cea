"""TensorBoard logs of a run."""

from pathlib import Path
from types import ModuleType

from lenet_jax.errors import import_extra
from lenet_jax.training.history import History


def tensorboard() -> ModuleType:
    return import_extra("tensorboardX", "tensorboard", "train.tensorboard")


class TensorBoardWriter:
    """Copies a history's rows to TensorBoard, from the point where the history stands now."""

    def __init__(self, path: Path, history: History) -> None:
        self._history = history
        self._steps, self._epochs = len(history.steps), len(history.epochs)
        # Whatever a killed run logged after its last checkpoint is purged.
        self._writer = tensorboard().SummaryWriter(str(path), purge_step=history.step + 1, flush_secs=5)

    def update(self) -> None:
        for row in self._history.steps[self._steps :]:
            self._writer.add_scalar("step/loss", row["loss"], row["step"])
            self._writer.add_scalar("step/lr", row["lr"], row["step"])
        for row in self._history.epochs[self._epochs :]:
            for key, value in row.items():
                if "_" in key and value is not None:
                    self._writer.add_scalar(key.replace("_", "/"), value, row["step"])
        self._steps, self._epochs = len(self._history.steps), len(self._history.epochs)

    def close(self) -> None:
        self._writer.close()
