"""TensorBoard logs of a run."""

from pathlib import Path
from types import ModuleType

from lenet_jax.errors import import_extra
from lenet_jax.training.journal import Journal


def tensorboard() -> ModuleType:
    return import_extra("tensorboardX", "tensorboard", "train.tensorboard")


class Board:
    """Copies a journal's rows to TensorBoard, from the point where the journal stands now."""

    def __init__(self, path: Path, journal: Journal) -> None:
        self._journal = journal
        self._steps, self._epochs = len(journal.steps), len(journal.history)
        # Whatever a killed run logged after its last checkpoint is purged.
        self._writer = tensorboard().SummaryWriter(str(path), purge_step=journal.step + 1, flush_secs=5)

    def update(self) -> None:
        for row in self._journal.steps[self._steps :]:
            self._writer.add_scalar("step/loss", row["loss"], row["step"])
            self._writer.add_scalar("step/lr", row["lr"], row["step"])
        for row in self._journal.history[self._epochs :]:
            for key, value in row.items():
                if "_" in key and value is not None:
                    self._writer.add_scalar(key.replace("_", "/"), value, row["step"])
        self._steps, self._epochs = len(self._journal.steps), len(self._journal.history)

    def close(self) -> None:
        self._writer.close()
