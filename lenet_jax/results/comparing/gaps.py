"""Is the gap between two settings real? A test after Clark's min F', with a Bonferroni correction.

Seeds and validation images are both random samples, so the variance of a gap has a term for each.
"""

import copy
import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

CONFIDENCE = 0.95
MAX_FREEDOM = 1_000


class Replicate(NamedTuple):
    """One run: its seed, what identifies its validation images, and which of them it got right."""

    seed: int
    fold: Hashable
    right: np.ndarray


class Gap(NamedTuple):
    """How far a setting's accuracy is below the best one's, with an interval."""

    mean: float
    low: float
    high: float


class Noise(NamedTuple):
    """One term of a variance, and its degrees of freedom."""

    variance: float
    freedom: float


class Evidence:
    """What the replicates of one setting say. Every fold counts equally, however many seeds it has."""

    def __init__(self, replicates: Sequence[Replicate]) -> None:
        folds: dict[Hashable, list[Replicate]] = {}
        for replicate in replicates:
            folds.setdefault(replicate.fold, []).append(replicate)
        self.images = {fold: np.mean([run.right for run in runs], axis=0) for fold, runs in folds.items()}
        accuracies = {fold: images.mean() for fold, images in self.images.items()}
        self.accuracy = float(np.mean(list(accuracies.values())))
        self.seeds = min(map(len, folds.values()))
        luck: dict[int, list[float]] = {}
        for run in replicates:
            luck.setdefault(run.seed, []).append(run.right.mean() - accuracies[run.fold])
        self.luck = [float(np.mean(each)) for each in luck.values()]
        self.seed_variance = float(np.var(self.luck, ddof=1)) if self.seeds > 1 else 0

    def at_its_luckiest(self, like: "Evidence") -> "Evidence":
        """As if all seeds had done as well as its best one, with no more spread than another setting has."""
        lucky = copy.copy(self)
        lucky.accuracy += max(self.luck)
        lucky.seed_variance = min(self.seed_variance, like.seed_variance)
        return lucky


def gaps_to_best(settings: Sequence[Evidence], best: int) -> list[Gap | None]:
    """Each setting's gap to the best, which itself has none. All must have the same validation images."""
    # The best was picked after seeing the scores, so every pair counts as a comparison, and both of its tails.
    tail = (1 - CONFIDENCE) / max(len(settings) * (len(settings) - 1), 1)
    return [None if index == best else _gap(settings[best], other, tail) for index, other in enumerate(settings)]


def _gap(best: Evidence, other: Evidence, tail: float) -> Gap:
    differences = [best.images[fold] - other.images[fold] for fold in best.images]
    # Squares are taken about zero, as in McNemar's test, so that a handful of images cannot seem certain.
    from_images = sum(np.mean(each**2) / len(each) for each in differences) / len(differences) ** 2
    terms = [Noise(float(from_images), math.inf), *_training_noise(best, other, differences)]
    variance = sum(term.variance for term in terms)
    # Satterthwaite's degrees of freedom.
    unsteadiness = sum((term.variance / variance) ** 2 / term.freedom for term in terms) if variance else 0
    margin = student_quantile(tail, 1 / max(unsteadiness, 1 / MAX_FREEDOM)) * math.sqrt(variance)
    gap = best.accuracy - other.accuracy
    return Gap(gap, max(gap - margin, -1.0), min(gap + margin, 1.0))


def _training_noise(first: Evidence, second: Evidence, differences: list[np.ndarray]) -> list[Noise]:
    repeated = [each for each in (first, second) if each.seeds > 1]
    if len(repeated) == 2:
        return [Noise(each.seed_variance / each.seeds, each.seeds - 1) for each in repeated]
    if (folds := len(differences)) > 1:
        return [Noise(float(np.var([each.mean() for each in differences], ddof=1)) / folds, folds - 1)]
    # A lone run is taken to be as noisy as the other setting's runs. Two lone runs say nothing of seeds.
    return [Noise(each.seed_variance * (1 + 1 / each.seeds), each.seeds - 1) for each in repeated]


_ANGLES = np.concatenate([np.geomspace(1e-14, 0.1, 2_000, endpoint=False), np.linspace(0.1, math.pi / 2, 3_000)])


def student_quantile(tail: float, freedom: float) -> float:
    """The value that Student's t exceeds with probability `tail`. Importing SciPy's would double `compare`'s time."""
    # With t = sqrt(freedom) / tan(angle), the angle's density is proportional to sin(angle) ** (freedom - 1).
    density = np.sin(_ANGLES) ** (freedom - 1)
    area = np.cumsum((density[1:] + density[:-1]) * np.diff(_ANGLES))
    return math.sqrt(freedom) / math.tan(np.interp(2 * tail * area[-1], area, _ANGLES[1:]))
