"""From configs to jobs: data is loaded and every network is checked against it, before jax is imported."""

import time
from collections.abc import Sequence
from typing import Any

from lenet_jax.config.architecture import Architecture
from lenet_jax.config.data import DataSpec
from lenet_jax.config.run import Config
from lenet_jax.data.dataset import Dataset
from lenet_jax.data.load import load_dataset
from lenet_jax.errors import UserError, located
from lenet_jax.progress import Track, untracked
from lenet_jax.results.model_file import StoredModel, read_model
from lenet_jax.training.job import Job
from lenet_jax.training.tensorboard import tensorboard
from lenet_jax.training.transfer import transferred

MAX_STEPS = 10**9


class Planner:
    """Makes jobs, loading each data set once. `arrays` is the data of a call from Python."""

    def __init__(self, track: Track = untracked, arrays: Any = None) -> None:
        self._track, self._arrays = track, arrays
        self._datasets: dict[DataSpec, tuple[Dataset, float]] = {}

    def plan(self, configs: Sequence[Config]) -> list[Job]:
        """New jobs, with `train.epochs` resolved, and the image size too when they start from a stored model."""
        paths = {config.train.init_from for config in configs}
        with located("train.init_from"):
            sources = {path: read_model(path) for path in paths if path is not None}
        jobs = []
        for config in configs:
            source = sources.get(config.train.init_from or "")
            jobs.append(job := self.job(_fitted_to(source, config) if source else config))
            if source:
                with located("train.init_from"):
                    transferred(source, job.architecture, job.dataset.classes)
        return jobs

    def job(self, config: Config) -> Job:
        """The job of one config, whether it is new or comes from a run folder."""
        if config.data not in self._datasets:
            started = time.perf_counter()
            dataset = load_dataset(config.data, self._track, self._arrays)
            self._datasets[config.data] = dataset, time.perf_counter() - started
        dataset, seconds = self._datasets[config.data]
        architecture = Architecture(config.model.layers, dataset.preprocessing.shape, len(dataset.classes)).checked()
        train = config.train.model_copy(update={"epochs": config.train.epochs_for(len(dataset.train))})
        job = Job(config.model_copy(update={"train": train}), dataset, architecture, seconds)
        if job.steps > MAX_STEPS:
            raise UserError(f"train.epochs: {job.steps:,} steps is past the limit of {MAX_STEPS:,}. Use fewer epochs.")
        if train.patience is not None and dataset.validation is None:
            raise UserError("train.patience: early stopping needs validation images. Set `data.validation=0.15`.")
        if train.tensorboard:
            tensorboard()
        return job


def plan(configs: Sequence[Config], track: Track = untracked) -> list[Job]:
    return Planner(track).plan(configs)


def _fitted_to(source: StoredModel, config: Config) -> Config:
    stored = {
        "size": (source.preprocessing.height, source.preprocessing.width),
        "channels": source.preprocessing.channels,
    }
    changes = {key: value for key, value in stored.items() if getattr(config.data, key) == "auto"}
    return config.model_copy(update={"data": config.data.model_copy(update=changes)})
