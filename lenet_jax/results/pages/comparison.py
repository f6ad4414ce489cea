"""The page of a comparison."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from lenet_jax.errors import UserError
from lenet_jax.results.comparing.diff import RunDiff
from lenet_jax.results.comparing.table import Table
from lenet_jax.results.comparing.variants import Variant
from lenet_jax.results.folder import RunFolder
from lenet_jax.results.pages.charts import COLOURS, LARGEST, Chart, Series, Tick, chart, curve, round_numbers, spread
from lenet_jax.results.pages.render import gallery, render
from lenet_jax.results.settings import is_number, value_text

MAX_NAMED_TICKS = 7
LOGARITHMIC_RATIO = 8

T = TypeVar("T")


def comparison_page(tables: Sequence[Table], diff: RunDiff | None, skipped: Sequence[str], legend: str) -> str:
    """Each table with its charts. Curves and matrices are those of its first variants, one for each colour."""
    problems: dict[str, None] = {}
    sections = []
    for table in tables:
        leaders = table.variants[: len(COLOURS)]
        sections.append(
            {
                "table": table,
                "leaders": len(leaders),
                "curves": _curves(table, leaders, problems),
                "sweeps": list(filter(None, (_score_by_setting(table, key) for key in table.keys))),
                "matrices": list(_matrices(table, leaders, problems)),
            }
        )
    skipped = [*skipped, *problems]
    values = {"sections": sections, "skipped": skipped, "diff": diff}
    return render("comparison.html", legend=legend, gallery=gallery, **values)


def _read_all(variant: Variant, read: Callable[[RunFolder], T], problems: dict[str, None]) -> list[T]:
    """Read one more file of each run. A damaged one is noted, and costs only its part of a chart."""
    found = []
    for run in variant.runs:
        try:
            found += [] if run.diverged else [read(run.folder)]
        except UserError as error:
            problems[str(error)] = None
    return found


def _curves(table: Table, variants: Sequence[Variant], problems: dict[str, None]) -> list[Chart]:
    histories = [_read_all(variant, RunFolder.read_history, problems) for variant in variants]
    steps = [_read_all(variant, RunFolder.read_steps, problems) for variant in variants]

    def series(rows: list[Any], x: str, y: str) -> list[Series]:
        each = zip(variants, COLOURS, rows, strict=False)
        return [Series(table.label(variant), colour, curve(runs, x, y)) for variant, colour, runs in each]

    curves = (
        chart("Validation accuracy", "epoch", series(histories, "epoch", "validation_accuracy"), percent=True),
        chart("Training loss", "step", series(steps, "step", "loss")),
    )
    return list(filter(None, curves))


def _score_by_setting(table: Table, key: str) -> Chart | None:
    """A dot for each variant, coloured by its verdict. Test scores stand in only where there is no validation."""
    split = table.splits[0] if table.splits else "validation"
    variants = [variant for variant in table.variants if key in variant.settings and variant.summary(split)]
    if not variants:
        return None
    places, ticks = _axis([variant.settings[key] for variant in variants])
    dots: dict[str, list[Any]] = {"best": [], "tied": [], "worse": [], "unranked": []}
    for variant, place in zip(variants, places, strict=True):
        scores = filter(None, (getattr(run.metrics, split) for run in variant.runs if not run.diverged))
        dots[variant.verdict].append(spread(place, [score.accuracy for score in scores]))
    colours = (COLOURS[2], COLOURS[0], COLOURS[1], COLOURS[-1])
    series = [Series(name, colour, points, False) for (name, points), colour in zip(dots.items(), colours, strict=True)]
    return chart(f"{split.capitalize()} accuracy by {key}", key, series, percent=True, x_ticks=ticks)


def _axis(values: list[Any]) -> tuple[list[float], list[Tick]]:
    """Where each value goes, and the ticks. A few values are spaced evenly; many numbers go on a scale."""
    texts = list(map(value_text, values))
    numeric = all(is_number(value) and abs(value) < LARGEST for value in values)
    order = [value_text(value) for value in sorted(values)] if numeric else sorted(texts)
    distinct: dict[str, float] = {text: place for place, text in enumerate(dict.fromkeys(order))}
    if not numeric or len(distinct) <= MAX_NAMED_TICKS:
        every = -(-len(distinct) // MAX_NAMED_TICKS)
        return [distinct[text] for text in texts], [(place, text) for text, place in distinct.items()][::every]
    low, high = min(values), max(values)
    if low > 0 and high > LOGARITHMIC_RATIO * low:
        places = list(map(math.log10, values))
        return places, [(power, f"{10.0**power:g}") for power in round_numbers(min(places), max(places), 1)]
    return values, [(value, f"{value:g}") for value in round_numbers(low, high)]


def _matrices(table: Table, variants: Sequence[Variant], problems: dict[str, None]) -> Iterator[dict[str, Any]]:
    """Each variant's confusion matrix, summed over its runs."""
    count = len(table.classes)
    for split in table.splits[-1:]:
        for variant in variants:
            found = _read_all(variant, lambda folder: folder.read_predictions(count).get(split), problems)  # noqa: B023
            if runs := list(filter(None, found)):
                matrix = sum(run.matrix(count) for run in runs)
                yield {"label": table.label(variant), "split": split, "runs": len(runs), "matrix": matrix}
