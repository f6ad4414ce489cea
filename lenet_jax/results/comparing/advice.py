"""What a reader of a ranked table should know or do next."""

import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from lenet_jax.results.columns import nearby
from lenet_jax.results.comparing.variants import Variant
from lenet_jax.results.folder import CONFIG
from lenet_jax.results.settings import is_number, value_text
from lenet_jax.text import command, listed

WANTED_SEEDS = 5
MAX_REPEATED_SETTINGS = 8


class Note(NamedTuple):
    """A remark, and perhaps a command that acts on it. `advice` is on what to do next, and stays out of a paper."""

    text: str
    command: str | None = None
    advice: bool = False


def advice(variants: Sequence[Variant], trials: Sequence[Variant]) -> Iterator[Note]:
    """Notes on variants that are in ranked order, and were picked from `trials`. They name variants by row number."""
    rows: dict[int | str | None, list[str]] = {}
    for row, variant in enumerate(variants, 1):
        rows.setdefault(variant.reason or variant.ranking, []).append(str(row))
    rankings = [key for key in rows if isinstance(key, int)]
    if len(rankings) > 1:
        spans = "; ".join(f"{rows[key][0]} to {rows[key][-1]}" for key in rankings)
        yield Note(f"These rows have different validation images, and are ranked apart: {spans}.")
    if len({run.fingerprints.get("test") for variant in variants for run in variant.runs}) > 1:
        yield Note("The test images differ a little between rows. Each test score is on the row's own.")
    for reason, numbers in rows.items():
        if isinstance(reason, str):
            yield Note(f"Unranked, {_rows(numbers)}: {reason}")
    for ranking in rankings:
        best, *others = pool = [variant for variant in variants if variant.ranking == ranking]
        if best.shared_images:
            yield Note(
                f"Rows {rows[ranking][0]} to {rows[ranking][-1]} do not have quite the same validation images. "
                f"They are scored and ranked on the {best.shared_images:,} that they share."
            )
        if less := [str(variants.index(other) + 1) for other in others if other.tuned_less_than(best)]:
            yield Note(
                f"The best row had {best.tried:,} trials, and {_rows(less)} had under half as many. "
                "The gap's interval allows for what as much tuning might have found."
            )
        if len(variants) > 1:
            folders = listed([nearby(folder).as_posix() for folder in best.folders])
            yield Note(f"The best setting's runs: {folders}", advice=True)
        if best.provisional:
            yield _more_seeds(pool)
        yield from _edges(best, [trial for trial in trials if trial.ranking in (ranking, None)])


def _rows(numbers: Sequence[str]) -> str:
    return f"{'row' if len(numbers) == 1 else 'each of rows'} {listed(numbers)}"


def _more_seeds(pool: list[Variant]) -> Note:
    lone = [variant for variant in pool if len(variant.runs) < 2 * len({run.fold for run in variant.runs})]
    chosen = lone[:MAX_REPEATED_SETTINGS]
    runs = [run for variant in chosen for run in variant.runs]
    used = {run.seed for run in runs}
    seeds = itertools.islice((seed for seed in itertools.count() if seed not in used), WANTED_SEEDS - 1)
    words = [
        "experiment=" + ",".join(_override_text(variant.folders[0] / CONFIG) for variant in chosen),
        "seed=" + ",".join(map(str, seeds)),
    ]
    if len(folds := sorted({run.fold for run in runs})) > 1:
        words.append("data.fold=" + ",".join(map(str, folds)))
    which = "" if chosen == lone else f" to the first {len(chosen)} of them"
    return Note(
        "The verdict is provisional: settings with one seed cannot show how much is luck. "
        f"Add seeds{which}, then compare the old and the new runs together:",
        command("--multirun", *words),
        advice=True,
    )


def _override_text(path: Path) -> str:
    """A path as one value of a Hydra override."""
    text = nearby(path).as_posix()
    return text if re.fullmatch(r"[\w/.-]+", text, re.ASCII) else '"' + text.replace('"', '\\"') + '"'


def _edges(best: Variant, variants: list[Variant]) -> Iterator[Note]:
    choices = {key: value for key, value in best.settings.items() if isinstance(value, str)}
    alike = [
        variant for variant in variants if all(variant.settings.get(key) == value for key, value in choices.items())
    ]
    for key, value in best.settings.items():
        tried = {variant.settings[key] for variant in alike if is_number(variant.settings.get(key))}
        # Nothing lies below zero, and the split's settings are not there to be tuned.
        if is_number(value) and value and len(tried) > 1 and not key.startswith("data."):
            for edge, side in ((min(tried), "low"), (max(tried), "high")):
                if value == edge:
                    text = f"The best `{key}`, {value_text(value)}, is the {side}est tried. Try {side}er ones."
                    yield Note(text, advice=True)
