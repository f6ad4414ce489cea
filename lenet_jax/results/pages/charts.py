"""The geometry of charts. `drawing.py` turns it into shapes."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

# Okabe and Ito's palette, which stays distinct to colour-blind readers, with violet for its pale yellow.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a51a3", "#555555")
LEFT, RIGHT, TOP, BOTTOM = 58, 440, 12, 222
MAX_POINTS = 300
LARGEST = 1e100

Tick = tuple[float, str]


class Mark(NamedTuple):
    """A value, with the lowest and the highest of those that it is the mean of."""

    x: float
    y: float
    low: float
    high: float


@dataclass(frozen=True)
class Series:
    """Points of one colour: a line with a band, or else dots with whiskers."""

    name: str
    colour: str
    points: Sequence[Mark]
    line: bool = True


@dataclass(frozen=True)
class Chart:
    """Series and ticks, in the picture's own coordinates."""

    title: str
    x_title: str
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    series: list[Series]


def spread(x: float, values: Sequence[float]) -> Mark:
    """The mean and the range of some values."""
    return Mark(x, sum(values) / len(values), min(values), max(values))


def curve(runs: Iterable[Sequence[Mapping[str, Any]]], x: str, y: str) -> list[Mark]:
    """The column `y` against the column `x`, over the rows of several runs. A long curve is averaged in stretches."""
    found: dict[float, list[float]] = {}
    for rows in runs:
        for row in rows:
            if row[y] is not None and abs(row[y]) < LARGEST and abs(row[x]) < LARGEST:
                found.setdefault(row[x], []).append(row[y])
    points = [spread(*item) for item in sorted(found.items())]
    if len(points) <= MAX_POINTS:
        return points
    return [Mark(*stretch.mean(axis=0)) for stretch in np.array_split(np.array(points, float), MAX_POINTS)]


def chart(
    title: str, x_title: str, series: Sequence[Series], percent: bool = False, x_ticks: Sequence[Tick] = ()
) -> Chart | None:
    """Lay out the series that have points. Without `x_ticks`, x counts steps or epochs, and one point is no curve."""
    series = [each for each in series if each.points]
    if not any(x_ticks or len(each.points) > 1 for each in series):
        return None
    xs = [point.x for each in series for point in each.points] + [x for x, _ in x_ticks]
    ys = [y for each in series for point in each.points for y in (point.low, point.high)]
    levels = round_numbers(min(ys), max(ys))
    inset = max((RIGHT - LEFT) / (2 * len(x_ticks)), 20) if x_ticks else 20
    x_ticks = x_ticks or [(x, f"{x:,.0f}") for x in round_numbers(min(xs), max(xs), 1) if min(xs) <= x <= max(xs)]
    across = _scale(min(xs), max(xs), LEFT + inset, RIGHT - inset)
    up = _scale(levels[0], levels[-1], BOTTOM, TOP)
    return Chart(
        title,
        x_title,
        [(across(x), text) for x, text in x_ticks],
        [(up(y), f"{100 * y:g}%" if percent else f"{y:g}") for y in levels],
        [
            Series(each.name, each.colour, [Mark(across(x), *map(up, rest)) for x, *rest in each.points], each.line)
            for each in series
        ],
    )


def round_numbers(low: float, high: float, smallest_step: float = 0.0) -> list[float]:
    """A few evenly spaced round numbers that span a range."""
    if high - low <= max(1e-5 * abs(high), 1 / LARGEST):
        return [low]
    rough = max((high - low) / 5, smallest_step)
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10, 20) if unit * factor >= rough)
    return [index * step for index in range(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9) + 1)]


def _scale(low: float, high: float, start: float, end: float) -> Callable[[float], float]:
    return lambda value: round(start + (end - start) * ((value - low) / (high - low) if high > low else 0.5), 1)
