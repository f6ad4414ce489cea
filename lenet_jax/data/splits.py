"""Stratified splits that follow the images' content.

Each image draws a lot from its pixels and `data.seed`, and a split takes the lowest lots of each class. So names and
order play no part, copies of an image stay together, and a new image displaces at most a few others.
"""

import numpy as np

from lenet_jax.config.data import DataSpec, HoldOut
from lenet_jax.data.collection import Collection
from lenet_jax.data.readers.source import Part
from lenet_jax.errors import UserError
from lenet_jax.text import counted, some

AUTO_FRACTION = 0.15
AUTO_VALIDATION = 5_000


def split_rows(collection: Collection, spec: DataSpec) -> dict[Part, np.ndarray]:
    """The rows of each split. A split that is absent has none."""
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
    rows |= _hold_out(collection, rows[Part.TRAIN], wanted, spec)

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


def _hold_out(
    collection: Collection, pool: np.ndarray, wanted: dict[Part, int], spec: DataSpec
) -> dict[Part, np.ndarray]:
    """Share out the rows of `pool`, which are in order of their lots. Copies of an image move as one group."""
    hashes = collection.hashes[pool]
    first = np.concatenate([[True], hashes[1:] != hashes[:-1]])
    group_of, labels = np.cumsum(first) - 1, collection.labels[pool][first]
    counts = np.bincount(labels, minlength=len(collection.classes))
    needed = len(wanted) + (spec.folds or 1)
    if len(small := np.flatnonzero(counts < needed)):
        names = [collection.classes[label] for label in small]
        raise UserError(
            f"too few images to split in {some(names)}: a class needs "
            f"{counted(needed, 'different image')}, and `{names[0]}` has {counts[small[0]]}. Add images, "
            f"remove the class, or {'use fewer `data.folds`' if spec.folds else 'set `data.validation=0 data.test=0`'}."
        )
    ranks, taken = _ranks(labels), np.zeros_like(counts)
    parts = np.full(len(labels), Part.TRAIN, np.int8)
    for part, count in wanted.items():
        needed -= 1
        room, groups = counts - taken - needed, max(1, round(count * len(labels) / len(pool)))
        if groups > room.sum() and getattr(spec, str(part)) != "auto":
            raise UserError(
                f"`data.{part}` asks for {count:,} of {counted(len(pool), 'image')}, which leaves too few to train on. "
                "Lower it."
            )
        quotas = _quotas(groups, counts, room)
        parts[(ranks >= taken[labels]) & (ranks < (taken + quotas)[labels])] = part
        taken = taken + quotas
    if spec.folds:
        # Consecutive runs, where dealing in turn would let one new image move all that follow it.
        # Each class starts at another fold, so that the longer runs do not all fall on one.
        folds = (ranks - taken[labels]) * spec.folds // (counts - taken)[labels]
        parts[(parts == Part.TRAIN) & ((folds + labels) % spec.folds == spec.fold)] = Part.VALIDATION
    drawn = [Part.TRAIN, *wanted, *([Part.VALIDATION] if spec.folds else [])]
    return {part: pool[parts[group_of] == part] for part in drawn}


def _ranks(labels: np.ndarray) -> np.ndarray:
    """How many of the same class come before each."""
    order, counts = np.argsort(labels.astype(np.uint16), kind="stable"), np.bincount(labels)
    ranks = np.empty(len(labels), np.int64)
    ranks[order] = np.arange(len(labels)) - np.repeat(np.cumsum(counts) - counts, counts)
    return ranks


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
