"""A chart as plain shapes, which `templates/parts.html` writes as SVG and `figures.py` paints as PNG."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lenet_jax.results.columns import shown
from lenet_jax.results.pages.charts import BOTTOM, LEFT, RIGHT, Chart

WIDTH, HEIGHT = 450, 262
INK, SOFT, RULE = "#1c2430", "#5b6675", "#dfe4ea"
BAND_OPACITY = 0.16
MAX_DOTS_ON_A_LINE = 20
# Text is laid out by its length, since the font is the viewer's choice.
LETTER_WIDTH, LETTERS_TO_A_LINE, LINE_HEIGHT = 6.4, 58, 15

Corners = Sequence[tuple[float, float]]


class Line(NamedTuple):
    corners: Corners
    colour: str
    width: float = 1


class Band(NamedTuple):
    corners: Corners
    colour: str


class Dot(NamedTuple):
    x: float
    y: float
    radius: float
    colour: str


class Text(NamedTuple):
    """`y` is the baseline, and `anchor` is SVG's `start`, `middle` or `end`."""

    x: float
    y: float
    text: str
    anchor: str = "middle"
    size: float = 11
    colour: str = SOFT


Shape = Line | Band | Dot | Text


class Drawing(NamedTuple):
    """Shapes in painting order, `WIDTH` wide, and from `top` to `bottom`."""

    title: str
    shapes: list[Shape]
    top: float = 0
    bottom: float = HEIGHT


def plot(chart: Chart) -> Drawing:
    """The axes and the series. A page adds the title and the legend as text of its own."""
    return Drawing(chart.title, [*_axes(chart), *_series(chart)])


def figure(chart: Chart) -> Drawing:
    """The plot with its title and its legend, to stand alone."""
    shapes = plot(chart).shapes
    title = textwrap.wrap(shown(chart.title), LETTERS_TO_A_LINE)
    shapes += [Text(WIDTH / 2, -4 - LINE_HEIGHT * up, text, size=12, colour=INK) for up, text in enumerate(title[::-1])]
    x, y = float(WIDTH), float(HEIGHT)
    for series in (series for series in chart.series if series.name):
        lines = textwrap.wrap(shown(series.name), LETTERS_TO_A_LINE) or [""]
        room = 26 + LETTER_WIDTH * max(map(len, lines))
        if x + room > WIDTH or len(lines) > 1:
            x, y = LEFT, y + LINE_HEIGHT
        shapes.append(Dot(x + 4, y - 4, 4, series.colour))
        shapes += [Text(x + 12, y + LINE_HEIGHT * down, text, "start", colour=INK) for down, text in enumerate(lines)]
        x, y = x + room if len(lines) == 1 else WIDTH, y + LINE_HEIGHT * (len(lines) - 1)
    return Drawing(chart.title, shapes, -6 - LINE_HEIGHT * len(title), y + 8)


def _axes(chart: Chart) -> Iterator[Shape]:
    for y, text in chart.y_ticks:
        yield Line([(LEFT, y), (RIGHT, y)], RULE)
        yield Text(LEFT - 6, y + 4, text, "end")
    room = 66 // max(len(chart.x_ticks), 1)
    size = 11 if all(len(text) <= room for _, text in chart.x_ticks) else 8
    for x, text in chart.x_ticks:
        yield Text(x, BOTTOM + 18, text if len(text) <= room + 4 else f"...{text[-room - 2 :]}", size=size)
    yield Text((LEFT + RIGHT) / 2, BOTTOM + 36, chart.x_title)


def _series(chart: Chart) -> Iterator[Shape]:
    for series in reversed(chart.series):
        marks, colour = series.points, series.colour
        if joined := series.line and len(marks) > 1:
            yield Band([(mark.x, mark.low) for mark in marks] + [(mark.x, mark.high) for mark in marks[::-1]], colour)
            yield Line([(mark.x, mark.y) for mark in marks], colour, 1.8)
        for mark in () if joined and len(marks) > MAX_DOTS_ON_A_LINE else marks:
            if not joined:
                yield Line([(mark.x, mark.low), (mark.x, mark.high)], colour)
            yield Dot(mark.x, mark.y, 2.5 if joined else 3.5, colour)
