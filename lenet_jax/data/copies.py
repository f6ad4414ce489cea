"""Finding near copies: the same picture saved again, resized, brightened or mirrored, and the frames of a burst.

Two pictures are near copies if their signatures are much closer than either is to its other neighbours. So digits,
which all have close neighbours, must be almost equal, while photos may differ a good deal.

Only pictures in the same leaf of a random projection tree are compared, for several trees.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from threadpoolctl import threadpool_limits

from lenet_jax.data.pixels.signatures import LENGTH, MIRROR, UNIT
from lenet_jax.data.scratch import pieces

_LEAF = 160  # The most pictures that are compared with each other.
_FEWEST_TREES, _MOST_TREES = 3, 24
_PICTURES_IN_ALL_TREES = 200_000  # Smaller sets can afford more trees.
_NEAREST_REFERENCE, _FARTHEST_REFERENCE = 10, 40
_SAMPLES, _LOWEST_RANK = (256, 2048), 3
_AT_ONCE = 512
# A copy's distance, as a share of the distance to other neighbours, is at most _SLOPE times the latter, within bounds.
_SLOPE, _TIGHTEST, _LOOSEST = 0.4, 0.18, 0.45
_INDEX_BITS, _PROJECTION_BITS = 26, 17


def near_copies(hashes: np.ndarray, signatures: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A number for each image, which is the same for copies and near copies. A label of -1 is unknown."""
    # In the order of their hashes, so that names and the order of files play no part.
    _, first, distinct = np.unique(hashes, return_index=True, return_inverse=True)
    labels = labels[first]
    class_sizes = np.bincount(labels[labels >= 0])
    # The neighbour that tells how crowded a picture's surroundings are: past its copies, but within its class.
    reference = np.clip(
        len(first) // max(1, int(np.count_nonzero(class_sizes))) // 3, _NEAREST_REFERENCE, _FARTHEST_REFERENCE
    )
    with threadpool_limits(1, "blas"):  # On a busy machine, its threads make small products ten times as slow.
        groups = joined(len(first), *_close_pairs(signatures[first], int(reference)))
    look_alike = np.isin(groups, _most_of_a_class(groups, labels, class_sizes))
    return np.where(look_alike, np.arange(len(first)), groups)[distinct]


def joined(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each of `count` items, the lowest item that a chain of the pairs (first, second) links it to."""
    lowest = np.arange(count)
    while (apart := lowest[first] != lowest[second]).any():
        first, second = lowest[first[apart]], lowest[second[apart]]
        np.minimum.at(lowest, np.maximum(first, second), np.minimum(first, second))
        while ((further := lowest[lowest]) != lowest).any():
            lowest = further
    return lowest


def _most_of_a_class(groups: np.ndarray, labels: np.ndarray, class_sizes: np.ndarray) -> np.ndarray:
    """The groups that hold over half of a class. That is what the class looks like, and no burst."""
    known, classes = labels >= 0, max(1, len(class_sizes))
    cells, sizes = np.unique(groups[known] * classes + labels[known], return_counts=True)
    return cells[(sizes > 1) & (2 * sizes > class_sizes[cells % classes])] // classes


def _close_pairs(signatures: np.ndarray, reference: int) -> np.ndarray:
    """Rows [2, pairs] of signatures that are near copies."""
    count = len(signatures)
    random = np.random.RandomState(0)  # Unlike a Generator's, its numbers are the same in every release.
    trees = np.clip(_PICTURES_IN_ALL_TREES // count, _FEWEST_TREES, _MOST_TREES)
    candidates = [_candidates(*leaf) for _ in range(trees) for leaf in _leaves(signatures, random)]
    first, second, distances = map(np.concatenate, zip(*candidates, strict=True))
    rank = max(reference * min(_SAMPLES[-1], count) // count, _LOWEST_RANK)
    # A part of the sample can only overstate the distance, so what it rules out, the whole would too.
    for size in _SAMPLES:
        rows, limits = np.flatnonzero(np.bincount(np.concatenate([first, second]))), np.zeros(count)
        limits[rows] = _limit(_crowding(signatures[rows], signatures[:size], rank))
        close = distances < np.minimum(limits[first], limits[second])
        first, second, distances = first[close], second[close], distances[close]
    return np.stack([first, second])


def _leaves(signatures: np.ndarray, random: np.random.RandomState) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Halve the pictures along one random direction after another. Gives each leaf's rows and signatures."""
    count = len(signatures)
    depth = ((count - 1) // _LEAF).bit_length()
    directions = random.choice([-1, 1], (depth + 1, LENGTH))
    halves = np.concatenate([directions * (MIRROR == 1), directions * (MIRROR == -1)]).astype(np.float32)
    even, odd = np.split(np.hstack([halves @ piece.astype(np.float32).T for piece in pieces(signatures, _AT_ONCE)]), 2)
    # Of a picture and its mirror image, both take the form that leans along the spare direction.
    leaning = np.where(odd[depth] < 0, np.int8(-1), np.int8(1))
    projections = (even + odd * leaning).astype(np.int64) + 2 ** (_PROJECTION_BITS - 1)
    rows = np.arange(count)
    for level in range(depth):
        nodes = np.arange(2**level).repeat(np.diff(_borders(count, level)))
        keys = (nodes << _PROJECTION_BITS | projections[level][rows]) << _INDEX_BITS | rows
        rows = np.sort(keys) & (2**_INDEX_BITS - 1)
    leant = signatures[rows]
    leant[leaning[rows] < 0] *= MIRROR.astype(np.int8)
    for start, end in pairwise(_borders(count, depth).tolist()):
        yield rows[start:end], leant[start:end].astype(np.float32)


def _borders(count: int, level: int) -> np.ndarray:
    """Where each node of a tree's level starts, and where the last ends."""
    return np.arange(2**level + 1) * count // 2**level


def _candidates(rows: np.ndarray, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pairs of a leaf that are close even for this leaf, and their distances."""
    distances = _distances(vectors, vectors)
    limits = _limit(distances.sum(axis=1, dtype=np.float64) / len(rows)).astype(np.float32)
    first, second = np.divmod(np.flatnonzero(distances < limits[:, None]), len(rows))
    found = distances[first, second]
    both = (first < second) & (found < limits[second])
    return rows[first[both]], rows[second[both]], found[both]


def _crowding(signatures: np.ndarray, sample: np.ndarray, rank: int) -> np.ndarray:
    """The distance from each signature to its neighbour of this rank in the sample."""
    sample, rank = sample.astype(np.float32), min(rank, len(sample) - 1)
    distances = (_distances(piece.astype(np.float32), sample) for piece in pieces(signatures, _LEAF))
    return np.concatenate([np.zeros(0), *(np.partition(each, rank, axis=1)[:, rank].copy() for each in distances)])


def _distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Squared, as all distances here are. They are exact in float32."""
    distances = first @ (-2 * second).T
    distances += np.vecdot(second, second)
    distances += np.vecdot(first, first)[:, None]
    return distances


def _limit(crowding: np.ndarray) -> np.ndarray:
    """The distance within which a picture's copies lie, given that to its other neighbours."""
    return crowding * np.clip(crowding * (_SLOPE / UNIT) ** 2, _TIGHTEST**2, _LOOSEST**2)
