"""Verdicts on the groups of one table, from validation results alone."""

from collections.abc import Sequence

from lenet_jax.results.comparing.gaps import Evidence, Replicate, gaps_to_best
from lenet_jax.results.comparing.groups import Group
from lenet_jax.results.wording import AGAINST_DIVERGENCE
from lenet_jax.text import listed


def ranked(groups: Sequence[Group]) -> list[Group]:
    """Give each group its verdict, and return them best first, with the unranked last."""
    pools: dict[frozenset[object], list[tuple[Group, Evidence]]] = {}
    for group in groups:
        if diverged := list(dict.fromkeys(str(run.seed) for run in group.runs if run.diverged)):
            group.reason = f"It diverged with seed {listed(diverged)}. {AGAINST_DIVERGENCE}"
        elif any(run.right is None for run in group.runs):
            group.reason = (
                "It has no validation split, and ranking on test scores would spoil them. "
                "Train it with `data.validation=auto`."
            )
        else:
            rights = [(run, run.right) for run in group.runs if run.right is not None]
            evidence = Evidence([Replicate(run.seed, (run.data[1], len(right)), right) for run, right in rights])
            pools.setdefault(frozenset(evidence.images), []).append((group, evidence))

    ordered: list[Group] = []
    for number, pool in enumerate(sorted(pools.values(), key=len, reverse=True), 1):
        if len(pool) == 1 < len(pools):
            pool[0][0].reason = (
                "No other setting has the same validation images. "
                "Give them all the same data, `data.validation`, `data.seed` and folds."
            )
        else:
            ordered += _rank(pool, number)
    return ordered + [group for group in groups if group.reason]


def _rank(pool: list[tuple[Group, Evidence]], number: int) -> list[Group]:
    # Of equally accurate settings, the smaller network leads.
    pool = sorted(pool, key=lambda member: (-round(member[1].accuracy, 12), member[0].parameters))
    provisional = len(pool) > 1 and any(evidence.seeds == 1 for _, evidence in pool)
    settings = [evidence for _, evidence in pool]
    leader = settings[0]
    least_gaps = gaps_to_best([leader, *(evidence.at_its_luckiest(leader) for evidence in settings[1:])], 0)
    for (group, evidence), gap, least in zip(pool, gaps_to_best(settings, 0), least_gaps, strict=True):
        # A few wild seeds make any interval include zero, and `tied` would then reward a setting for being unstable.
        if gap and least and gap.low <= 0 < least.low:
            group.reason = (
                "Even its best seed is behind the best setting, but its seeds differ too widely to measure the gap. "
                "Its training may be unstable. More seeds would settle it."
            )
            continue
        group.ranking, group.gap = number, gap
        group.verdict = "best" if gap is None else "worse" if gap.low > 0 else "tied"
        group.provisional = provisional if gap is None else min(evidence.seeds, leader.seeds) == 1
    return [group for group, _ in pool if not group.reason]
