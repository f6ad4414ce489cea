"""Features that have been computed before, kept for each image in an SQLite file for each backbone and setting."""

import hashlib
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np

from lenet_jax.files import cache_folder

Compute = Callable[[np.ndarray], Iterable[np.ndarray]]
"""From positions among the keys to their features, in order and a few at a time."""


def image_keys(store: np.ndarray, rows: np.ndarray) -> list[bytes]:
    """A digest of the pixels of each of these images. Names and order play no part."""
    store = np.asarray(store)

    def digests(part: np.ndarray) -> list[bytes]:
        return [hashlib.sha256(store[row]).digest() for row in part]

    with ThreadPoolExecutor(4) as workers:
        return [key for part in workers.map(digests, np.array_split(rows, 4)) for key in part]


def fill(features: np.ndarray, keys: list[bytes], description: object, compute: Compute) -> None:
    """Give `features` a row for each key. The `repr` of `description` must tell all else that they depend on.

    What is missing is computed, and kept as it comes, so an interrupted pass loses only its last few images.
    """
    path = cache_folder("features") / f"{hashlib.sha256(repr(description).encode()).hexdigest()[:32]}.sqlite"
    found = np.zeros(len(keys), bool)
    with closing(_opened(path)) as database:
        with _if_possible(path):
            for position, key in enumerate(keys):
                row = database.execute("SELECT value FROM features WHERE key = ?", (key,)).fetchone()
                if row and len(row[0]) == features[position].nbytes:
                    features[position], found[position] = np.frombuffer(row[0], np.float32), True
        missing, done = np.flatnonzero(~found), 0
        for part in compute(missing) if len(missing) else ():
            positions, done = missing[done : done + len(part)], done + len(part)
            features[positions] = part
            with _if_possible(path), database:
                rows = [(keys[position], features[position].tobytes()) for position in positions]
                database.executemany("INSERT OR REPLACE INTO features VALUES (?, ?)", rows)


def _opened(path: Path) -> sqlite3.Connection:
    for _ in range(2):  # The first attempt removes a damaged file.
        with _if_possible(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(path)) as database:
                database.execute("CREATE TABLE IF NOT EXISTS features (key BLOB PRIMARY KEY, value BLOB)")
            database = sqlite3.connect(path)
            database.execute("PRAGMA synchronous = OFF")
            return database
    return sqlite3.connect(":memory:")  # It has no table, so nothing is found or kept.


@contextmanager
def _if_possible(path: Path) -> Iterator[None]:
    """A cache that is read-only, full, locked or damaged costs only time."""
    try:
        yield
    except (OSError, sqlite3.OperationalError):
        pass
    except sqlite3.DatabaseError:
        with suppress(OSError):
            path.unlink()
