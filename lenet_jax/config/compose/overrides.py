"""One `key=value` word, in Hydra's grammar."""

import itertools
import math
import os
import random
import re
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any

from hydra.core.override_parser import types as grammar
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from lenet_jax.config.compose.interpolation import interpolated
from lenet_jax.config.compose.options import GROUPS, SUFFIXES, exists, groups, options
from lenet_jax.config.search import MAX_JOBS, Choices, Interval
from lenet_jax.config.yaml_file import MAX_DEPTH, escaped
from lenet_jax.errors import UserError, located
from lenet_jax.files import expanded

MAX_LENGTH = 100_000

CHOOSERS = ("experiment", *GROUPS)
FOLDER_KEYS = ("hydra.run.dir", "hydra.sweep.dir")
PATH_KEYS = ("data.path", "train.init_from")
TEXT_KEYS = ("run.name", "run.notes", "data.label_pattern", "data.group")
REMOVE = {"~": "remove"}
"""The value of `~key`. It is plain data, so that a search can store it."""

_FUNCTION = re.compile(r"(choice|range|interval|glob|tag|sort|shuffle|int|float|str|bool)\(.*\)")
_VARIABLE = re.compile(r"(?<!\\)\$\{oc\.env:[^{}]*\}")


@dataclass(frozen=True)
class Override:
    """A key with one value, or with a `sweep` of several. `origin` is the file that says so, if one does."""

    key: str
    value: Any = None
    sweep: Choices | Interval | None = None
    origin: str = ""
    chooses: bool = False  # Whether the key is a group, and the value one of its options.

    @property
    def section(self) -> str:
        return self.key.partition(".")[0]

    @property
    def values(self) -> tuple[Any, ...]:
        """The values of a sweep that lists them, or else the one value."""
        return self.sweep.values if isinstance(self.sweep, Choices) else (self.value,)


def parse_override(word: str, config_dir: Path | None = None, origin: str = "") -> Override:
    """Read `key=value`, `key=a,b`, `key=range(3)`, `~key` and the like. A leading `+` is accepted, and never needed."""
    key, equals, text = word.partition("=")
    name = re.sub(r"\[(-?\d+)\]", r".\1", key.strip().lstrip("+~"))
    if key.startswith("~") and name:
        if name in CHOOSERS:
            raise UserError(f"{word}: a group cannot be removed. Choose an option instead, such as `augment=none`.")
        return Override(name, REMOVE, origin=origin)
    if not equals and word.lower().endswith(SUFFIXES):
        raise UserError(f"{word}: to run this file, write `experiment={word}`.")
    if not (name and equals):
        raise UserError(
            f"`{word}` is neither a command nor `key=value`. Write no spaces around `=`, "
            "and put quotes around a value that holds one. `--help` lists the commands."
        )
    with located(name):
        value = _value(name, text)
        if isinstance(value, grammar.Glob):
            if name not in groups(config_dir):
                raise UserError(f"`glob` picks among the options of a group: {', '.join(CHOOSERS)}. List the values.")
            value = _choices(value.filter(list(options(name, config_dir))))
    if isinstance(value, Choices | Interval):
        return Override(name, sweep=value, origin=origin)
    return Override(name, value if origin else _from_environment(name, value), origin=origin)


def _from_environment(key: str, value: Any) -> Any:
    """Read a variable now, so that it can choose an option or give a number, and a search need not read it again."""
    if not isinstance(value, str) or re.search(r"\$\{(?!oc\.env:)[\w.]+:", value):
        return value
    if not _VARIABLE.fullmatch(value):
        return _VARIABLE.sub(lambda found: escaped(str(interpolated({key: found[0]})[key])), value)
    if (text := interpolated({key: value})[key]) is None or key in CHOOSERS:
        return text
    is_number = key not in (*FOLDER_KEYS, *PATH_KEYS, *TEXT_KEYS) and re.fullmatch(r"[\d.e+-]+|true|false", text)
    return _parsed(text) if is_number else escaped(text)


def _value(key: str, text: str) -> Any:
    if not text.strip():
        raise UserError("no value follows `=`. Write one, or `null` for none.")
    if len(text) > MAX_LENGTH:
        raise UserError(f"the value is longer than the limit of {MAX_LENGTH:,} characters. Put it in a file.")
    if key not in (*CHOOSERS, *FOLDER_KEYS, *PATH_KEYS, *TEXT_KEYS):
        return _parsed(text)
    # Paths and text are taken as typed: Hydra would read `007` as a number, and refuse `(`, `=`, `~` or `ä`.
    if key not in TEXT_KEYS and exists(expanded(text)):
        return text if key in CHOOSERS else escaped(text)
    if text == "null" or text[0] + text[-1] in ("''", '""') or _FUNCTION.fullmatch(text):
        return _parsed(text)
    if key in CHOOSERS and text[0] == "{":
        return _parsed(text)
    if key not in TEXT_KEYS and (os.name == "nt" or key in FOLDER_KEYS or re.match(r"[A-Za-z]:\\", text)):
        text = re.sub(r"(?<!\\)(\\+)\$\{", r"\1\1${", text)  # In `C:\runs\${seed}` the backslash escapes nothing.
    parts = re.split(r",(?![^{}]*\})", text)  # A comma within braces belongs to them.
    if len(parts) > 1 and key not in (*FOLDER_KEYS, "run.name", "run.notes", "data.label_pattern"):
        return _choices([part.strip() for part in parts])
    return text


@cache
def _parser() -> OverridesParser:
    return OverridesParser.create()


def _parsed(text: str) -> Any:
    steps = ((character in "([{") - (character in ")]}") for character in text)
    if max(itertools.accumulate(steps)) > MAX_DEPTH:
        raise UserError(f"the value is nested deeper than the limit of {MAX_DEPTH} levels.")
    try:
        override = _parser().parse_override(f"key={text}")
    except (HydraException, ValueError) as error:
        if not re.match(r"\s*([\[{'\"]|\w+\()", text):  # Text that Hydra wants quoted.
            return _choices(text.split(",")) if "," in text and "${" not in text else text
        reason = str(error).splitlines()[0] if "while evaluating" in str(error) else "check its brackets and quotes"
        raise UserError(
            f"cannot read `{text[:200]}`: {reason.rstrip('.')}. "
            "Values look like `0.1`, `[28,28]`, `{type:dense,features:10}`, `a,b` or `range(5)`."
        ) from None
    value = override.value()
    if isinstance(value, grammar.IntervalSweep):
        return _interval(value)
    if not isinstance(value, grammar.RangeSweep | grammar.ChoiceSweep):
        return value
    if value.tags:
        raise UserError("a tag has no effect on a list of values. Write `tag(log,interval(LOW,HIGH))`.")
    is_range = isinstance(value, grammar.RangeSweep)
    values = _range(value) if isinstance(value, grammar.RangeSweep) else [_unquoted(item) for item in value.list]
    if value.shuffle:
        random.shuffle(values)
    return _choices(values, ordered=is_range and not value.shuffle)


def _unquoted(item: Any) -> Any:
    return grammar.Override(grammar.OverrideType.CHANGE, "key", grammar.ValueType.ELEMENT, item).value()


def _choices(values: list[Any], ordered: bool = False) -> Choices:
    if not values:
        raise UserError("this gives no values.")
    return Choices(values=tuple(values), ordered=ordered)


def _range(sweep: grammar.RangeSweep) -> list[Any]:
    """Count in decimals. Hydra's binary fractions give 0.30000000000000004, and at times the end that is left out."""
    numbers = sweep.start or 0, sweep.stop or 0, sweep.step
    start, stop, step = (Decimal(f"{number:.15g}" if isinstance(number, float) else number) for number in numbers)
    if not step or not all(number.is_finite() for number in (start, stop, step)):
        raise UserError("a range needs finite ends, and a step other than 0.")
    if (count := math.ceil((stop - start) / step)) > MAX_JOBS:
        raise UserError(f"the range holds more than the limit of {MAX_JOBS:,} values. Use a larger step.")
    kind = int if all(isinstance(number, int) for number in numbers) else float
    return [kind(start + place * step) for place in range(count)]


def _interval(sweep: grammar.IntervalSweep) -> Interval:
    low, high = sweep.start or 0, sweep.end or 0
    if sweep.tags - {"log"}:
        raise UserError(f"unknown tag `{min(sweep.tags - {'log'})}`. The only one is `log`.")
    if not -math.inf < low < high < math.inf or (sweep.tags and low <= 0):
        raise UserError(f"an interval runs from low to high, and a `log` one starts above 0. Found {low} to {high}.")
    return Interval(low=low, high=high, log=bool(sweep.tags), whole=isinstance(sweep.start, int))
