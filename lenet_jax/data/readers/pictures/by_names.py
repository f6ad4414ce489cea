"""Labels in the names of files, as in `cat.12.jpg`."""

import re
from collections import Counter

import numpy as np

from lenet_jax.data.readers.pictures.labelling import Labelling, Pictures
from lenet_jax.data.readers.source import Options, Part, part_named
from lenet_jax.errors import UserError
from lenet_jax.text import some

_WORDS_THEN_NUMBER = re.compile(r"([^\W\d_](?:\D*[^\W\d_])?)[\W_]*\d[\W\d_]*(?:\.[a-zA-Z]\w*)?")
_CAMERA_FILE = re.compile(r"[A-Z_]{4}\d{4}\.\w+")  # The standard that cameras follow.
# What cameras, phones and programs call any picture.
_NO_LABEL = re.compile(
    r"(c|mv|r)?im(g[ep]?)?|dsc[a-z]?|pxl|dji|gopr|gh|gp|mg|sam|pa?|pb|pc|pict?|pano|burst|vid|win|wp|fb.img|signal"
    r"|(whatsapp.)?images?|photos?|pictures?|frames?|scans?|screen.?shot|snap(shot|chat)?|capture|untitled|download"
    r"|files?|samples?|id|copy|received|camera|cam|page|slice|tile|patch|patient|subject|(img|dsc|image)[\W_].",
    re.IGNORECASE,
)
_WHY_NOT = "with no label in the name"


def label_by_pattern(pictures: Pictures, pattern: str) -> Labelling:
    """The label is the pattern's first group, or its whole match. It is sought in the path if it has a slash."""
    try:
        compiled = re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise UserError(f"`data.label_pattern` is not a regular expression ({error}). Mend it.") from None
    names = pictures.names if "/" in pattern else [name.rpartition("/")[2] for name in pictures.names]
    group = "label" if "label" in compiled.groupindex else min(compiled.groups, 1)
    labels = [(match[group] or "").strip() if (match := compiled.search(name)) else "" for name in names]
    if not any(labels):
        raise UserError(
            f"`data.label_pattern` matches none of the names, such as {some(names, 2)}. "
            "Give a regular expression with brackets around the label."
        )
    return Labelling(f"`{pattern}` in their names", np.array(labels, object), pictures.parts.copy(), _WHY_NOT)


def label_by_names(pictures: Pictures, options: Options) -> Labelling | None:
    """The words before the number, if nearly all training images are named so, and the words are like classes."""
    labels = [_label_in(name.rpartition("/")[2]) for name in pictures.names]
    result = Labelling("their names", np.array(labels, object), pictures.parts.copy(), _WHY_NOT)
    parts = np.maximum(result.parts, Part.TRAIN)
    counts = Counter(result.labels[parts == parts.min()])
    total, without = counts.total(), counts.pop("", 0)
    if without > total / 10:
        return None
    if counts.keys() <= set(options.classes):
        return result
    return result if 1 < len(counts) <= total / 3 else None


def _label_in(filename: str) -> str:
    match = _WORDS_THEN_NUMBER.fullmatch(filename)
    if not match or _CAMERA_FILE.fullmatch(filename) or _NO_LABEL.fullmatch(match[1]):
        return ""
    return match[1] if part_named(match[1]) is None else ""
