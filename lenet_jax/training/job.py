"""A run that is ready to train, and the compiled program that can train it. No jax."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal

from lenet_jax.config.architecture import Architecture
from lenet_jax.config.augment import Operation
from lenet_jax.config.layers import Layer
from lenet_jax.config.optim import Optim, Schedule
from lenet_jax.config.run import Config
from lenet_jax.config.shapes import Shape
from lenet_jax.config.spec import TRACED, Spec, blanked
from lenet_jax.data.dataset import Dataset
from lenet_jax.results.metrics import Metrics, Status


class Recipe(Spec):
    """All of a config that shapes the compiled code, and nothing else."""

    layers: tuple[Layer, ...]
    image: Shape
    classes: int
    examples: int
    batch_size: int
    optim: Optim
    schedule: Schedule
    operations: tuple[Operation, ...]
    loss: Literal["cross_entropy", "msle"]
    label_smoothing: Annotated[float, TRACED]
    average: Annotated[float | None, TRACED]
    views: int
    precision: str
    deterministic: bool

    @property
    def architecture(self) -> Architecture:
        return Architecture(self.layers, self.image, self.classes)

    @property
    def steps_per_epoch(self) -> int:
        return -(-self.examples // self.batch_size)

    @property
    def step_cost(self) -> int:
        """A rough count of a step's operations, in which moving a number costs as much as a hundred sums."""
        network = self.architecture
        return self.batch_size * (6 * network.products + 300 * network.values) + 100 * network.parameters


@dataclass(frozen=True, eq=False)
class Job:
    """A checked config with its data."""

    config: Config
    dataset: Dataset
    architecture: Architecture
    data_seconds: float = 0.0

    @cached_property
    def recipe(self) -> Recipe:
        config, train, examples = self.config, self.config.train, len(self.dataset.train)
        return Recipe.model_construct(
            layers=config.model.layers,
            image=self.architecture.image,
            classes=self.architecture.classes,
            examples=examples,
            batch_size=min(train.batch_size, examples),
            optim=config.optim,
            schedule=config.schedule,
            operations=config.augment.operations,
            loss=train.loss,
            label_smoothing=train.label_smoothing,
            average=train.average,
            views=train.views,
            precision=train.precision,
            deterministic=train.deterministic,
        )

    @cached_property
    def program(self) -> Recipe:
        """The recipe without its traced numbers. Jobs with equal programs share one compilation."""
        return blanked(self.recipe)

    @property
    def kin(self) -> Hashable:
        """Equal for jobs that can train in step, as one population."""
        return self.program, self.epochs, self.config.data, self.config.device, self.config.devices

    @property
    def epochs(self) -> int:
        return self.config.train.epochs_for(len(self.dataset.train))

    @property
    def steps(self) -> int:
        return self.epochs * self.recipe.steps_per_epoch

    def metrics(self, status: Status, **results: Any) -> Metrics:
        """The job's metrics.json at some point of its life."""
        return Metrics(
            status=status,
            parameters=self.architecture.parameters,
            classes=self.dataset.classes,
            examples={name: len(split) if split else None for name, split in self.dataset.splits.items()},
            **results,
        )


def by_kin(jobs: Iterable[Job]) -> list[list[Job]]:
    """The jobs, grouped so that each group can train as one population."""
    groups: dict[Hashable, list[Job]] = {}
    for job in jobs:
        groups.setdefault(job.kin, []).append(job)
    return list(groups.values())
