"""Stratified splits that follow the images' content.

Each group of images draws a lot from its pixels and `data.seed`, and a split takes the lowest lots of each class. So
names and order play no part, a group stays together, and a new image displaces at most a few others.
"""

from typing import NamedTuple

import numpy as np

from lenet_jax.config.data import DataSpec, HoldOut
from lenet_jax.data.collection import Collection
from lenet_jax.data.readers.source import Part
from lenet_jax.errors import UserError
from lenet_jax.text import counted, some

AUTO_FRACTION = 0.15
AUTO_VALIDATION = 5_000


def split_rows(collection: Collection, spec: DataSpec, groups: np.ndarray, seen: np.ndarray) -> dict[Part, np.ndarray]:
    """The rows of each split. A split that is absent has none. No group with a `seen` image is held out."""
    lots = _lots(collection.hashes, spec.seed)
    order = np.argsort(lots)
    if (np.diff(lots[order]) == 0).any():
        order = np.lexsort((collection.labels, lots))
    rows = {part: order[collection.parts[order] == part] for part in Part}
    if spec.folds:  # The folds cover all that is not the test split.
        rows[Part.TRAIN], rows[Part.VALIDATION] = order[collection.parts[order] != Part.TEST], order[:0]
    _check_classes(collection, rows)

    wanted = {}
    for part, amount in ((Part.TEST, spec.test), (Part.VALIDATION, 0 if spec.folds else spec.validation)):
        if amount == 0:
            rows[part] = order[:0]
        elif not len(rows[part]):
            wanted[part] = _count(amount, part, len(rows[Part.TRAIN]), len(collection.classes))
        elif amount != "auto":
            limiting = ", or use `data.limit_test`" if part == Part.TEST else ""
            raise UserError(
                f"`data.{part}={amount}` has no effect, because the data has its own {part} split. Remove it{limiting}."
            )
    if spec.seed and not (wanted or spec.folds or spec.limit_train or spec.limit_test):
        raise UserError("`data.seed` has no effect, because no split is drawn. To vary the training, use `seed`.")
    seen = np.isin(groups, groups[seen]) if seen.any() else seen
    staying = seen if spec.group == "none" else seen | _shared_with_given(groups, rows)
    rows |= _hold_out(collection, rows[Part.TRAIN], wanted, spec, groups, staying)
    for part in (Part.VALIDATION, Part.TEST):
        rows[part] = rows[part][~seen[rows[part]]]

    if spec.limit_train and spec.limit_train < len(collection.classes):
        raise UserError(
            f"`data.limit_train={spec.limit_train}` leaves out some of the {len(collection.classes)} classes. Raise it."
        )
    for part, limit in ((Part.TRAIN, spec.limit_train), (Part.TEST, spec.limit_test)):
        if limit and limit < len(rows[part]):
            labels = collection.labels[rows[part]]
            counts = np.bincount(labels)
            rows[part] = rows[part][_ranks(labels) < _quotas(limit, counts, counts)[labels]]
    if collection.names is None:  # With no paths to go by, results are traced to images by their order.
        rows[Part.TEST] = np.sort(rows[Part.TEST])
    return rows


def _shared_with_given(groups: np.ndarray, rows: dict[Part, np.ndarray]) -> np.ndarray:
    """The groups that reach into a split that came with the data. Unless they are most, no second split draws them."""
    shared = np.isin(groups, groups[np.concatenate([rows[Part.VALIDATION], rows[Part.TEST]])])
    return shared & (shared[rows[Part.TRAIN]].mean() < 0.5)


def _lots(hashes: np.ndarray, seed: int) -> np.ndarray:
    """SplitMix64's mixing function, which is one to one: only equal images draw equal lots."""
    lots = hashes + np.uint64(seed * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        lots = (lots ^ (lots >> np.uint64(shift))) * np.uint64(factor)
    return lots


def _check_classes(collection: Collection, rows: dict[Part, np.ndarray]) -> None:
    classes = collection.classes
    if not len(rows[Part.TRAIN]):
        raise UserError("there is no training split. Name one `train`, or give data that has no splits.")
    for label in np.flatnonzero(np.bincount(collection.labels[rows[Part.TRAIN]], minlength=len(classes)) == 0):
        parts = [str(part) for part in Part if label in collection.labels[rows[part]]]
        found = f"is only in the {' and '.join(parts)} split" if parts else "has no readable images"
        raise UserError(f"the class `{classes[label]}` {found}. Add training images of it, rename it, or remove it.")
    if len(classes) < 2:
        raise UserError(f"every image has the class `{classes[0]}`. A classifier needs two classes or more.")


def _count(amount: HoldOut, part: Part, pool: int, classes: int) -> int:
    if isinstance(amount, int):
        return amount
    count = round(pool * (AUTO_FRACTION if amount == "auto" else amount))
    return max(classes, min(count, AUTO_VALIDATION) if (amount, part) == ("auto", Part.VALIDATION) else count)


class _Drawn(NamedTuple):
    """The groups of a pool of images, in the order of their lots."""

    group_of: np.ndarray  # For each image of the pool.
    sizes: np.ndarray  # How many different images each group has.
    strata: np.ndarray  # The class that each counts towards: the rarest that it has.
    present: np.ndarray  # For each class, in how many groups it is.


def _draw(collection: Collection, pool: np.ndarray, groups: np.ndarray) -> _Drawn:
    """`pool` is in order of its lots. A group takes that of its lowest hash, so that large ones do not come first."""
    hashes, classes = collection.hashes[pool], len(collection.classes)
    first = np.concatenate([[True], hashes[1:] != hashes[:-1]])
    labels, by_hash = collection.labels[pool][first], np.argsort(hashes[first])
    _, lowest, numbers = np.unique(groups[pool][first][by_hash], return_index=True, return_inverse=True)
    group_of = np.empty(len(labels), np.int64)
    group_of[by_hash] = np.argsort(np.argsort(by_hash[lowest]))[numbers]
    rarest_first = np.argsort(np.bincount(labels, minlength=classes), kind="stable")
    rarity = np.full(len(lowest), classes)
    np.minimum.at(rarity, group_of, np.argsort(rarest_first)[labels])
    present = np.bincount(np.unique(group_of * classes + labels, return_counts=True)[0] % classes, minlength=classes)
    return _Drawn(group_of[np.cumsum(first) - 1], np.bincount(group_of), rarest_first[rarity], present)


def _hold_out(
    collection: Collection,
    pool: np.ndarray,
    wanted: dict[Part, int],
    spec: DataSpec,
    groups: np.ndarray,
    seen: np.ndarray,
) -> dict[Part, np.ndarray]:
    """Share out the rows of `pool`, which are in order of their lots."""
    drawn, needed = _draw(collection, pool, groups), len(wanted) + (spec.folds or 1)
    _check_enough(collection, drawn, needed, spec)

    def by_class(strata: np.ndarray, sizes: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(strata, sizes, minlength=len(collection.classes)).astype(np.int64)

    counts = by_class(drawn.strata, drawn.sizes)
    free = np.ones(len(drawn.sizes), bool)
    free[drawn.group_of[seen[pool]]] = False
    trains_anyway = by_class(drawn.strata[~free]) > 0
    # Copies count once. If too few images are unseen, the splits share them.
    targets = {part: max(1, round(count * counts.sum() / len(pool))) for part, count in wanted.items()}
    shrink = 1.0 if free.all() else min(1, drawn.sizes[free].sum() / max(1, sum(targets.values())))
    parts = np.full(len(free), Part.TRAIN, np.int8)
    for part, target in targets.items():
        needed -= 1
        strata, sizes = drawn.strata[free], drawn.sizes[free]
        spare = np.maximum(by_class(strata) - needed + trains_anyway, 0)
        room = np.where(spare > 0, by_class(strata, sizes) - needed + trains_anyway, 0)
        most = counts.sum() - len(counts) if seen.any() else room.sum()
        if target > most and getattr(spec, str(part)) != "auto":
            raise UserError(
                f"`data.{part}` asks for {wanted[part]:,} of {counted(len(pool), 'image')}, which leaves too few to "
                "train on. Lower it."
            )
        quotas, ranks = _quotas(round(shrink * target), counts, room)[strata], _ranks(strata)
        # A group goes in if most of it fits, and the first always does.
        fits = (_ranks(strata, sizes) + sizes / 2 < quotas) | ((ranks == 0) & (quotas > 0))
        taken = np.flatnonzero(free)[fits & (ranks < spare[strata])]
        parts[taken], free[taken] = part, False
    if spec.folds:
        # Consecutive runs, where dealing in turn would let one new image move all that follow it.
        # Each class starts at another fold, so that the longer runs do not all fall on one.
        strata = drawn.strata[free]
        folds = _ranks(strata) * spec.folds // by_class(strata)[strata]
        parts[np.flatnonzero(free)[(folds + strata) % spec.folds == spec.fold]] = Part.VALIDATION
    shared = [Part.TRAIN, *wanted, *([Part.VALIDATION] if spec.folds else [])]
    rows = {part: pool[parts[drawn.group_of] == part] for part in shared}
    for label in np.flatnonzero(by_class(collection.labels[rows[Part.TRAIN]]) == 0):
        raise UserError(
            f"every group with the class `{collection.classes[label]}` is held out. Try another `data.seed`."
        )
    return rows


def _check_enough(collection: Collection, drawn: _Drawn, needed: int, spec: DataSpec) -> None:
    if len(small := np.flatnonzero(drawn.present < needed)):
        names, grouped = [collection.classes[label] for label in small], bool(drawn.sizes.max() > 1)
        raise UserError(
            f"too few images to split in {some(names)}: a class needs {counted(needed, 'different image')}, "
            f"and `{names[0]}` has {drawn.present[small[0]]}{', as a group counts once (see `data.group`)' * grouped}. "
            "Add images, remove the class, or "
            f"{'use fewer `data.folds`' if spec.folds else 'set `data.validation=0 data.test=0`'}."
        )


def _ranks(labels: np.ndarray, sizes: np.ndarray | None = None) -> np.ndarray:
    """How many of the same class come before each, or their sizes together."""
    sizes = np.ones(len(labels), np.int64) if sizes is None else sizes
    order, totals = np.argsort(labels.astype(np.uint16), kind="stable"), np.bincount(labels, sizes).astype(np.int64)
    ranks = np.empty(len(labels), np.int64)
    ranks[order] = np.cumsum(sizes[order]) - sizes[order]
    return ranks - (np.cumsum(totals) - totals)[labels]


def _quotas(total: int, counts: np.ndarray, room: np.ndarray) -> np.ndarray:
    """Share `total` in proportion to `counts`: within each class's `room`, and one at least if there are enough."""
    total = min(total, int(room.sum()))
    ideal = total * counts / counts.sum()
    least = np.minimum(room, int(total >= np.count_nonzero(counts)))
    quotas = np.clip(ideal.astype(np.int64), least, room)
    while missing := total - int(quotas.sum()):
        step = 1 if missing > 0 else -1
        movable = np.flatnonzero(quotas < room if step > 0 else quotas > least)
        quotas[movable[np.argsort(step * (quotas - ideal)[movable], kind="stable")[: abs(missing)]]] += step
    return quotas
