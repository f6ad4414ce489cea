"""Verdicts on the variants of one table, from validation results alone."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Sequence

from lenet_jax.results.comparing.gaps import CONFIDENCE, Evidence, Gap, Replicate, gap_between
from lenet_jax.results.comparing.pools import pooled
from lenet_jax.results.comparing.variants import Variant
from lenet_jax.results.wording import AGAINST_DIVERGENCE
from lenet_jax.text import listed

RowOf = Callable[[Variant], Hashable]
"""Variants with the same result compete for one row, which goes to the best of them."""


def ranked(variants: Sequence[Variant], row_of: RowOf = id) -> list[Variant]:
    """The rows with their verdicts, best first, and the unranked last."""
    for variant in variants:
        variant.reason = _obstacle(variant)
    diverged = Counter(row_of(variant) for variant in variants if variant.diverged)
    pools = sorted(pooled([variant for variant in variants if not variant.reason]), key=len, reverse=True)
    rows: list[Variant] = []
    for number, pool in enumerate(pools, 1):
        if len(pool) == 1 < len(pools):
            pool[0].reason = (
                "No other setting has the same validation images. "
                "Give them all the same data, `data.validation`, `data.seed` and folds."
            )
        else:
            rows += _rank(pool, number, row_of, diverged)
    placed = set(map(row_of, rows))
    unranked: dict[Hashable, list[Variant]] = {}
    for variant in variants:
        if variant.reason and row_of(variant) not in placed:
            unranked.setdefault(row_of(variant), []).append(variant)
    for first, *others in unranked.values():
        first.tried = max(first.tried, 1 + len(others))
        rows.append(first)
    return rows


def _obstacle(variant: Variant) -> str | None:
    if seeds := list(dict.fromkeys(str(run.seed) for run in variant.runs if run.diverged)):
        return f"It diverged with seed {listed(seeds)}. {AGAINST_DIVERGENCE}"
    if any(run.right is None for run in variant.runs):
        return (
            "It has no validation split, and ranking on test scores would spoil them. "
            "Train it with `data.validation=auto`."
        )
    return None


def _evidence(variant: Variant) -> Evidence:
    replicates = [Replicate(run.seed, run.fold, run.right) for run in variant.runs if run.right is not None]
    return Evidence(replicates, all(run.settled for run in variant.runs))


def _rank(pool: list[Variant], number: int, row_of: RowOf, diverged: Counter[Hashable]) -> list[Variant]:
    evidence = {variant: _evidence(variant) for variant in pool}
    trials: dict[Hashable, list[Variant]] = {}
    # Of equally accurate settings, the smaller network leads.
    for variant in sorted(pool, key=lambda variant: (-round(evidence[variant].accuracy, 12), variant.parameters)):
        trials.setdefault(row_of(variant), []).append(variant)
    for row, each in trials.items():
        each[0].tried = len(each) + diverged[row]
    # Any trial of one row could have met any trial of another, so picking each row's best is paid for here.
    comparisons = len(pool) ** 2 - sum(len(each) ** 2 for each in trials.values())
    best, *others = rows = [each[0] for each in trials.values()]
    leader, leading_trials = evidence[best], [evidence[variant] for variant in trials[row_of(best)]]
    best.verdict, best.ranking = "best", number
    best.provisional = bool(others) and any(evidence[row].seeds == 1 for row in rows)
    for variant in others:
        own = evidence[variant]
        gap = gap_between(leader, own, comparisons)
        # A few wild seeds make any interval include zero, and `tied` would then reward a setting for being unstable.
        if gap.low <= 0 < gap_between(leader, own.at_its_luckiest(leader), comparisons).low:
            variant.reason = (
                "Even its best seed is behind the best setting, but its seeds differ too widely to measure the gap. "
                "Its training may be unstable. More seeds would settle it."
            )
            continue
        if variant.tuned_less_than(best):
            rival, allowance = _with_equal_tuning(leading_trials, best.tried, variant.tried, len(others))
            gap = Gap(gap.mean, min(gap.low, gap_between(rival, own, comparisons).low - allowance), gap.high)
        variant.ranking, variant.gap = number, gap
        variant.verdict = "worse" if gap.low > 0 else "tied"
        variant.provisional = min(own.seeds, leader.seeds) == 1
    return [variant for variant in rows if not variant.reason]


def _with_equal_tuning(trials: Sequence[Evidence], many: int, few: int, rivals: int) -> tuple[Evidence, float]:
    """The best of the leader's `many` trials that an equally good value's `few` would almost surely have reached.

    If they could all have fallen behind its last trial by chance, the range of its trials is allowed for as well.
    """
    for place, trial in enumerate(trials, 1):
        # The chance that the leader holds all of the first places, were the trials of both in random order.
        if math.comb(many, place) / math.comb(many + few, place) <= (1 - CONFIDENCE) / rivals:
            return trial, 0.0
    return trials[-1], trials[0].accuracy - trials[-1].accuracy
