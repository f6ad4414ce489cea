"""The charts of a ranked table."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from lenet_jax.errors import UserError
from lenet_jax.results.comparing.table import Table
from lenet_jax.results.comparing.variants import Variant
from lenet_jax.results.folder import RunFolder
from lenet_jax.results.pages.charts import COLOURS, LARGEST, Chart, Series, Tick, chart, curve, round_numbers, spread
from lenet_jax.results.settings import is_number, value_text
from lenet_jax.text import natural

MAX_NAMED_TICKS = 7
LOGARITHMIC_RATIO = 8
# Many numbers are coloured by quarter, from light to dark.
SHADES = ("#e69f00", "#35a779", "#2a6f9e", "#440154")

T = TypeVar("T")
Problems = dict[str, None]
"""The messages of files that could not be read, each once."""


class TableCharts(NamedTuple):
    """Curves are those of the first rows, one for each colour."""

    curves: list[Chart]
    by_setting: list[Chart]

    @property
    def all(self) -> list[Chart]:
        return self.by_setting + self.curves


def table_charts(table: Table, problems: Problems) -> TableCharts:
    by_setting = (_score_by_setting(table, key) for key in table.keys)
    return TableCharts(_curves(table, problems), list(filter(None, by_setting)))


def leaders(table: Table) -> list[Variant]:
    return table.variants[: len(COLOURS)]


def read_all(variant: Variant, read: Callable[[RunFolder], T], problems: Problems) -> list[T]:
    """Read one more file of each run. A damaged one is noted, and costs only its part of a chart."""
    found = []
    for run in variant.runs:
        try:
            found += [] if run.diverged else [read(run.folder)]
        except UserError as error:
            problems[str(error)] = None
    return found


def _curves(table: Table, problems: Problems) -> list[Chart]:
    def series(read: Callable[[RunFolder], Any], x: str, y: str) -> list[Series]:
        each = zip(leaders(table), COLOURS, strict=False)
        return [Series(table.label(row), colour, curve(read_all(row, read, problems), x, y)) for row, colour in each]

    accuracy = series(RunFolder.read_history, "epoch", "validation_accuracy")
    curves = (
        chart("Validation accuracy", "epoch", accuracy, percent=True),
        chart("Training loss", "step", series(RunFolder.read_steps, "step", "loss")),
    )
    return list(filter(None, curves))


def _score_by_setting(table: Table, key: str) -> Chart | None:
    """A dot for each variant. Test scores stand in only where there is no validation."""
    split = table.splits[0] if table.splits else "validation"
    trials = [trial for trial in table.trials if key in trial.settings and trial.summary(split)]
    if not trials:
        return None
    values = [trial.settings[key] for trial in trials]
    places, ticks = _axis(values)
    marks = {}
    for trial, place in zip(trials, places, strict=True):
        scores = filter(None, (getattr(run.metrics, split) for run in trial.runs if not run.diverged))
        marks[trial] = spread(place, [score.accuracy for score in scores])
    others = [other for other in table.keys if other != key and len(_values(trials, other)) > 1]
    # The setting with the fewest values is the one that colours can tell apart.
    other = min(others, key=lambda other: len(_values(trials, other)), default=None)
    joinable = len(others) == 1 and all(map(is_number, values)) and len(_values(trials, others[0])) <= len(COLOURS)
    series = []
    for name, colour, members in _by_verdict(trials) if other is None else _by_value(trials, other):
        points = sorted(marks[member] for member in members)
        series.append(Series(name, colour, points, joinable and len({mark.x for mark in points}) == len(points)))
    return chart(f"{split.capitalize()} accuracy by {key}", key, series, percent=True, x_ticks=ticks)


def _values(trials: Sequence[Variant], key: str) -> dict[str, list[Variant]]:
    """The variants that have each value of a key."""
    found: dict[str, list[Variant]] = {}
    for trial in trials:
        found.setdefault(value_text(trial.settings.get(key, "-")), []).append(trial)
    return found


def _by_verdict(trials: Sequence[Variant]) -> list[tuple[str, str, list[Variant]]]:
    colours = {"best": COLOURS[2], "tied": COLOURS[0], "worse": COLOURS[1], "unranked": COLOURS[-1]}
    return [(name, colour, [each for each in trials if each.verdict == name]) for name, colour in colours.items()]


def _by_value(trials: Sequence[Variant], key: str) -> list[tuple[str, str, list[Variant]]]:
    """A name, a colour and the variants for each value of a key, or for each range of many numbers."""
    members = _values(trials, key)
    numbers = {text: each[0].settings[key] for text, each in members.items() if is_number(each[0].settings.get(key))}
    texts = sorted(members, key=lambda text: (numbers.get(text, math.inf), natural(text)))
    if len(texts) <= len(COLOURS):
        return [(f"{key}={text}", colour, members[text]) for text, colour in zip(texts, COLOURS, strict=False)]
    if len(numbers) > len(SHADES):
        cuts = [len(numbers) * part // len(SHADES) for part in range(len(SHADES) + 1)]
        parts = [(texts[cuts[part] : cuts[part + 1]], shade) for part, shade in enumerate(SHADES)]
    else:
        parts = [([text], colour) for text, colour in zip(texts, COLOURS[:-1], strict=False)]
    named = [(f"{key}={' to '.join(dict.fromkeys([part[0], part[-1]]))}", colour, part) for part, colour in parts]
    named.append((f"other {key}", COLOURS[-1], texts[sum(len(part) for part, _ in parts) :]))
    return [(name, colour, [trial for text in part for trial in members[text]]) for name, colour, part in named]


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
