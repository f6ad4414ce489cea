"""What a head takes from the training features before it trains: their scaling, and its own penalty. No jax.

A linear head with the squared loss and an L2 penalty is ridge regression, for which one decomposition gives the exact
error on each image when that image is left out. That error chooses the penalty, and how much each backbone counts.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

SAMPLE = 600  # The choice takes time as the cube of the number of images.
PENALTIES = (0.03, 0.1, 0.3, 1.0, 3.0)  # For the sum of the losses, with features of unit length.
SHARES = (0.1, 0.35, 3.0)  # What each backbone's share of 1 is tried against.


class HeadFit(NamedTuple):
    mean: np.ndarray  # [features]
    scale: np.ndarray  # [features]
    penalty: float


def fit_head(features: np.ndarray, labels: np.ndarray, widths: Sequence[Sequence[int]]) -> HeadFit:
    """`features` is a random sample. `widths` has, for each backbone, the number of its features of each kind.

    Each kind is centred and scaled to one mean squared length, times its backbone's share. Together they have length 1.
    """
    mean = features.mean(0)
    kinds = np.split(features - mean, np.cumsum(np.concatenate(widths))[:-1], axis=1)
    owners = np.repeat(np.arange(len(widths)), list(map(len, widths)))
    # The floor keeps features that hardly vary from being blown up into noise.
    spreads = np.array([np.square(kind).sum(1).mean() for kind in kinds]) + 1e-4 * np.square(mean).mean() + 1e-12
    products = np.stack([kind @ kind.T / spread for kind, spread in zip(kinds, spreads, strict=True)])
    targets = (labels[:, None] == np.unique(labels)).astype(np.float64)

    def judged(shares: np.ndarray) -> tuple[float, float]:
        return _best_penalty(np.tensordot(shares[owners] / shares[owners].sum(), products, 1), targets)

    shares = np.ones(len(widths))
    best = judged(shares)
    for backbone in range(len(widths) if len(widths) > 1 else 0):
        for share in SHARES:
            tried = np.where(np.arange(len(widths)) == backbone, share, shares)
            if (result := judged(tried)) < best:
                best, shares = result, tried
    scales = np.sqrt(shares[owners] / shares[owners].sum() / spreads)
    return HeadFit(mean, np.repeat(scales, np.concatenate(widths)).astype(np.float32), best[1])


def _best_penalty(products: np.ndarray, targets: np.ndarray) -> tuple[float, float]:
    """The lowest leave-one-out error, and its penalty. `products` has the dot product of each pair of images."""
    values, vectors = np.linalg.eigh(products + 1)  # The 1 stands for the bias.
    projected = vectors.T @ targets

    def error(penalty: float) -> float:
        inverse = 1 / (values + penalty)
        return float(np.square(vectors @ (projected * inverse[:, None]) / (vectors**2 @ inverse)[:, None]).mean())

    return min((error(penalty), penalty) for penalty in PENALTIES)
