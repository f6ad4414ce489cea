"""Filling the HTML templates. A page is one file that loads nothing, and everything put into it is escaped."""

import base64
import io
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import numpy as np
from markupsafe import Markup, escape
from PIL import Image

from lenet_jax.data.pixels.decode import as_picture
from lenet_jax.results import metrics, wording
from lenet_jax.results.columns import text_rows
from lenet_jax.results.pages import drawing, pictures
from lenet_jax.results.predictions import Predictions
from lenet_jax.text import counted, printable

SHOWN_PICTURES = 32
SMALLEST_PHOTO = 128


class Shown(NamedTuple):
    """One image for a gallery."""

    picture: np.ndarray  # uint8 [height, width, channels]
    name: str
    label: str | None = None


def render(template: str, **values: Any) -> str:
    """One of `templates/`, filled in."""
    return _environment().get_template(template).render(values)


def gallery(predictions: Predictions, classes: Sequence[str], among: np.ndarray | None = None) -> list[dict[str, Any]]:
    """The most confident mistakes that have a picture, optionally only those at the positions `among`."""
    kept = np.arange(len(predictions.mistakes))
    if among is not None:
        kept = kept[np.isin(predictions.mistakes, among)]
    return [
        {
            "picture": predictions.pictures[index],
            "name": predictions.name(position),
            "actual": classes[predictions.labels[position]],
            "predicted": classes[predictions.predicted[position]],
            "confidence": predictions.confidence[position],
        }
        for index, position in zip(kept[:SHOWN_PICTURES], predictions.mistakes[kept], strict=False)
    ]


def _data_url(image: np.ndarray | Image.Image) -> str:
    return "data:image/png;base64," + base64.b64encode(pictures.png(image)).decode()


def _photo_url(image: np.ndarray) -> str:
    """Large pictures are JPEG, so that a page can hold a hundred."""
    picture, buffer = as_picture(image), io.BytesIO()
    if max(image.shape[:2]) < SMALLEST_PHOTO:
        return _data_url(picture)
    picture.save(buffer, "JPEG", quality=88)
    return "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()


def _prose(text: str) -> Markup:
    """A message, with what it has between backticks set as code."""
    escaped = str(escape(printable(text)))  # Left as `Markup`, it would escape the new tags too on Python 3.11.
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", escaped))


def _visible(value: object) -> object:
    return printable(value) if type(value) is str else value


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(metrics=metrics, pictures=pictures, shapes=drawing, wording=wording)
    environment.globals.update(counted=counted, text_rows=text_rows)
    environment.filters.update(data_url=_data_url, prose=_prose, percent="{:.2%}".format, number="{:,.0f}".format)
    environment.filters.update(photo_url=_photo_url)
    return environment
