"""Which variants can be ranked against each other, and on which validation images."""

from collections.abc import Sequence

import numpy as np

from lenet_jax.results.comparing.overlap import keys_of, overlaps, positions
from lenet_jax.results.comparing.runs import ComparedRun
from lenet_jax.results.comparing.variants import Variant


def pooled(variants: Sequence[Variant]) -> list[list[Variant]]:
    """Variants with the same validation images, or nearly. In the second case their runs keep the shared ones only."""
    equal: dict[tuple[object, ...], list[Variant]] = {}
    for variant in variants:
        images = tuple((runs[0].data[1], runs[0].metrics.examples.get("validation")) for runs in variant.folds)
        equal.setdefault(images, []).append(variant)
    parts = list(equal.values())
    if len(parts) == 1:
        return parts
    keys = [[keys_of(runs, "validation") for runs in _by_fold(part)] for part in parts]
    pools = []
    for overlap in overlaps(keys):
        for number in overlap.members if len(overlap.members) > 1 else ():
            kept = list(map(positions, keys[number], overlap.shared))
            for variant in parts[number]:
                _narrow(variant, kept)
        pools.append([variant for number in overlap.members for variant in parts[number]])
    return pools


def _by_fold(variants: Sequence[Variant]) -> list[list[ComparedRun]]:
    return [[run for runs in fold for run in runs] for fold in zip(*(each.folds for each in variants), strict=True)]


def _narrow(variant: Variant, kept: Sequence[np.ndarray]) -> None:
    variant.shared_images = sum(map(len, kept))
    variant.runs = [
        run.validated_on(found, places)
        for runs, places in zip(variant.folds, kept, strict=True)
        for run in runs
        if (found := run.predictions("validation"))
    ]
