"""The sample of a run's images from which it learns what is familiar."""

from typing import NamedTuple

import numpy as np

from lenet_jax.data.dataset import Split, pooled
from lenet_jax.models.pretrained.sources import has_backbones
from lenet_jax.results.familiarity import Familiarity
from lenet_jax.training.job import Job

FEWEST, MOST = 300, 1_000
VALUES = 2**24  # Of all their largest feature maps together. Between the two counts, this decides.


class KnownImages(NamedTuple):
    inputs: Split
    groups: np.ndarray

    def familiarity(self, job: Job, features: np.ndarray) -> Familiarity | None:
        """In a network that knows only these images, strange ones give weak features, so length would mislead."""
        return Familiarity.fit(features, self.groups, unit=not has_backbones(job.config.model))


def known_images(job: Job) -> KnownImages | None:
    """Validation images first, since they are like new ones, and then training images. Near copies count once."""
    if not (audit := job.dataset.audit) or job.rehearsal:
        return None
    count, splits = np.clip(VALUES // job.architecture.largest_map, FEWEST, MOST), ("validation", "train")
    rows = pooled(job.dataset, splits).rows[: 8 * count]
    positions = np.sort(np.unique(audit.collection.copies[rows], return_index=True)[1])[:count]
    return KnownImages(pooled(job.inputs, splits).part(positions), audit.groups.related[rows[positions]])
