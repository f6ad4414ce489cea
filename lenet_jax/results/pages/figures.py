"""Charts as files for a paper: SVG, and PNG at 300 dots to the inch."""

import io
import re
from collections.abc import Sequence

from PIL import Image, ImageColor, ImageDraw

from lenet_jax.results.pages.charts import Chart
from lenet_jax.results.pages.drawing import BAND_OPACITY, WIDTH, Band, Dot, Drawing, Line, Text, figure
from lenet_jax.results.pages.lettering import lettered
from lenet_jax.results.pages.render import render

SCALE = 4
SMOOTHING = 2  # Pillow's lines are jagged, so they are painted this many times too large.
DOTS_TO_THE_INCH = 300


def figure_files(tables: Sequence[Sequence[Chart]]) -> dict[str, bytes]:
    """The files of each table's charts, by name. They are named after the titles, and numbered for several tables."""
    files = {}
    for number, charts in enumerate(tables, 1):
        for chart in charts:
            stem = re.sub(r"[^a-z0-9]+", "-", chart.title.lower())[:100].strip("-")
            stem = f"{number}-{stem}" if len(tables) > 1 else stem
            while f"{stem}.svg" in files:
                stem += "_"
            drawing = figure(chart)
            files[f"{stem}.svg"] = render("figure.svg", drawing=drawing).encode()
            files[f"{stem}.png"] = _painted(drawing)
    return files


def _painted(drawing: Drawing) -> bytes:
    scale = SCALE * SMOOTHING
    picture = Image.new("RGB", (WIDTH * scale, round(drawing.bottom - drawing.top) * scale), "white")
    draw = ImageDraw.Draw(picture, "RGBA")

    def at(x: float, y: float) -> tuple[float, float]:
        return x * scale, (y - drawing.top) * scale

    for shape in drawing.shapes:
        match shape:
            case Line(corners, colour, width):
                draw.line([at(*corner) for corner in corners], colour, round(width * scale), "curve")
            case Band(corners, colour):
                draw.polygon([at(*corner) for corner in corners], (*ImageColor.getrgb(colour), int(255 * BAND_OPACITY)))
            case Dot(x, y, radius, colour):
                draw.circle(at(x, y), radius * scale, colour)
            case Text(x, y, text, anchor, size, colour):
                text, font = lettered(text)
                side = {"start": "ls", "middle": "ms", "end": "rs"}[anchor]
                draw.text(at(x, y), text, colour, font.font_variant(size=size * scale), side)
    buffer = io.BytesIO()
    picture.reduce(SMOOTHING).save(buffer, "PNG", dpi=(DOTS_TO_THE_INCH, DOTS_TO_THE_INCH))
    return buffer.getvalue()
