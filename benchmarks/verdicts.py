"""How often `compare` errs on real runs: `python -m benchmarks.verdicts SWEEP ...`, each a sweep of 40 seeds or more.

Tables are drawn from the seeds of one sweep, so that their settings are truly equal. With `--behind`, one setting of
each table comes from that sweep instead, and the figure is how often it is found to be worse.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lenet_jax.results.catalog import read_listed
from lenet_jax.results.comparing.gaps import Evidence, Replicate, gap_between
from lenet_jax.results.comparing.runs import read_compared
from lenet_jax.results.folder import find_runs

MOST_SETTINGS, MOST_SEEDS = 8, 5
SHAPES = ((1, 1), (1,) * 8, (2, 2), (2,) * 8, (1, 2), (1, 5), (3, 3), (5, 5), (5,) * 8)
"""The number of seeds of each setting. Tables of any shape are drawn too."""


class Pool(NamedTuple):
    """The runs of a sweep over seeds."""

    right: np.ndarray  # bool [seeds, validation images]
    settled: bool


def read_pool(sweep: Path) -> Pool:
    runs = [read_compared(read_listed(folder)) for folder in find_runs(sweep)]
    return Pool(np.array([run.right for run in runs]), runs[0].settled)


def drawn(pool: Pool, shape: Sequence[int], random: np.random.Generator) -> list[Evidence]:
    """Settings with so many seeds each, and no run twice."""
    parts = np.split(random.permutation(len(pool.right)), np.cumsum(shape))[:-1]
    return [Evidence([Replicate(seed, 0, pool.right[seed]) for seed in seeds], pool.settled) for seeds in parts]


def worse(settings: Sequence[Evidence]) -> list[bool]:
    best, count = max(settings, key=lambda each: each.accuracy), len(settings)
    return [each is not best and gap_between(best, each, count * (count - 1)).low > 0 for each in settings]


def false_alarms(pool: Pool, shape: Sequence[int] | None, tables: int) -> float:
    """The share of tables of equal settings in which some setting is worse."""
    random = np.random.default_rng(0)
    shapes = (shape or random.integers(1, MOST_SEEDS + 1, random.integers(2, MOST_SETTINGS + 1)) for _ in range(tables))
    return float(np.mean([any(worse(drawn(pool, each, random))) for each in shapes]))


def power(pool: Pool, behind: Pool, settings: int, tables: int) -> float:
    """The share of tables, with five seeds to a setting, in which the one setting from `behind` is worse."""
    random, five = np.random.default_rng(0), [MOST_SEEDS]
    each = (drawn(behind, five, random) + drawn(pool, five * (settings - 1), random) for _ in range(tables))
    return float(np.mean([worse(table)[0] for table in each]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweeps", nargs="+", type=Path)
    parser.add_argument("--behind", type=Path, help="a sweep of a worse setting, on the same validation images")
    parser.add_argument("--tables", type=int, default=1000)
    options = parser.parse_args()
    for sweep in options.sweeps:
        pool = read_pool(sweep)
        print(f"{sweep}: {pool.right.mean():.2%} ± {100 * pool.right.mean(axis=1).std(ddof=1):.2f}", end="; ")
        if options.behind:
            behind = read_pool(options.behind)
            found = (f"{count} settings {power(pool, behind, count, options.tables):.1%}" for count in (2, 4, 8))
            gap = pool.right.mean() - behind.right.mean()
            print(f"a gap of {100 * gap:.2f} is found among", ", ".join(found))
        else:
            shares = {shape: false_alarms(pool, shape, options.tables) for shape in (None, *SHAPES)}
            print(", ".join(f"{''.join(map(str, shape or ['any']))} {share:.1%}" for shape, share in shares.items()))


if __name__ == "__main__":
    main()
