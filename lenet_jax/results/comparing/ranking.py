"""Verdicts on the variants of one table, from validation results alone."""

from collections.abc import Sequence

from lenet_jax.results.comparing.gaps import Evidence, Replicate, gap_between
from lenet_jax.results.comparing.variants import Variant
from lenet_jax.results.wording import AGAINST_DIVERGENCE
from lenet_jax.text import listed


def ranked(variants: Sequence[Variant]) -> list[Variant]:
    """Give each variant its verdict, and return them best first, with the unranked last."""
    pools: dict[frozenset[object], list[tuple[Variant, Evidence]]] = {}
    for variant in variants:
        if diverged := list(dict.fromkeys(str(run.seed) for run in variant.runs if run.diverged)):
            variant.reason = f"It diverged with seed {listed(diverged)}. {AGAINST_DIVERGENCE}"
        elif any(run.right is None for run in variant.runs):
            variant.reason = (
                "It has no validation split, and ranking on test scores would spoil them. "
                "Train it with `data.validation=auto`."
            )
        else:
            rights = [(run, run.right) for run in variant.runs if run.right is not None]
            evidence = Evidence([Replicate(run.seed, run.fold, right) for run, right in rights])
            pools.setdefault(frozenset((run.data[1], len(right)) for run, right in rights), []).append(
                (variant, evidence)
            )

    ordered: list[Variant] = []
    for number, pool in enumerate(sorted(pools.values(), key=len, reverse=True), 1):
        if len(pool) == 1 < len(pools):
            pool[0][0].reason = (
                "No other setting has the same validation images. "
                "Give them all the same data, `data.validation`, `data.seed` and folds."
            )
        else:
            ordered += _rank(pool, number)
    return ordered + [variant for variant in variants if variant.reason]


def _rank(pool: list[tuple[Variant, Evidence]], number: int) -> list[Variant]:
    # Of equally accurate settings, the smaller network leads.
    pool = sorted(pool, key=lambda member: (-round(member[1].accuracy, 12), member[0].parameters))
    provisional = len(pool) > 1 and any(evidence.seeds == 1 for _, evidence in pool)
    leader, comparisons = pool[0][1], len(pool) * (len(pool) - 1)
    for variant, evidence in pool:
        gap = None if evidence is leader else gap_between(leader, evidence, comparisons)
        # A few wild seeds make any interval include zero, and `tied` would then reward a setting for being unstable.
        if gap and gap.low <= 0 < gap_between(leader, evidence.at_its_luckiest(leader), comparisons).low:
            variant.reason = (
                "Even its best seed is behind the best setting, but its seeds differ too widely to measure the gap. "
                "Its training may be unstable. More seeds would settle it."
            )
            continue
        variant.ranking, variant.gap = number, gap
        variant.verdict = "best" if gap is None else "worse" if gap.low > 0 else "tied"
        variant.provisional = provisional if gap is None else min(evidence.seeds, leader.seeds) == 1
    return [variant for variant, _ in pool if not variant.reason]
