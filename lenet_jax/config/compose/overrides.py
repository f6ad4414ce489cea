"""One `key=value` word, in Hydra's grammar."""

import itertools
import math
import random
import re
from dataclasses import dataclass
from functools import cache
from typing import Any

from hydra.core.override_parser import types as grammar
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from lenet_jax.config.compose.options import GROUPS, SUFFIXES, exists, expanded, options
from lenet_jax.config.compose.references import escaped
from lenet_jax.config.search import MAX_JOBS, Choices, Interval
from lenet_jax.config.yaml_file import MAX_DEPTH
from lenet_jax.errors import UserError, located

MAX_LENGTH = 100_000

CHOOSERS = ("experiment", *GROUPS)
FOLDER_KEYS = ("hydra.run.dir", "hydra.sweep.dir")
PATH_KEYS = ("data.path", "train.init_from")
REMOVE = {"~": "remove"}
"""The value of `~key`. It is plain data, so that a search can store it."""

_FUNCTION = re.compile(r"(choice|range|interval|glob|tag|sort|shuffle|int|float|str|bool)\(.*\)")


@dataclass(frozen=True)
class Override:
    """A key with one value, or with a `sweep` of several. `origin` is the file that says so, if one does."""

    key: str
    value: Any = None
    sweep: Choices | Interval | None = None
    origin: str = ""

    @property
    def section(self) -> str:
        return self.key.partition(".")[0]

    @property
    def values(self) -> tuple[Any, ...]:
        """The values of a sweep that lists them, or else the one value."""
        return self.sweep.values if isinstance(self.sweep, Choices) else (self.value,)


def parse_override(word: str) -> Override:
    """Read `key=value`, `key=a,b`, `key=range(3)`, `~key` and the like. A leading `+` is accepted, and never needed."""
    key, equals, text = word.partition("=")
    name = re.sub(r"\[(-?\d+)\]", r".\1", key.strip().lstrip("+~"))
    if key.startswith("~") and name:
        if name in CHOOSERS:
            raise UserError(f"{word}: a group cannot be removed. Choose an option instead, such as `augment=none`.")
        return Override(name, REMOVE)
    if not equals and word.lower().endswith(SUFFIXES):
        raise UserError(f"{word}: to run this file, write `experiment={word}`.")
    if not (name and equals):
        raise UserError(
            f"`{word}` is neither a command nor `key=value`. Write no spaces around `=`, "
            "and put quotes around a value that holds one. `--help` lists the commands."
        )
    with located(name):
        value = _value(name, text)
    return Override(name, sweep=value) if isinstance(value, Choices | Interval) else Override(name, value)


def _value(key: str, text: str) -> Any:
    if not text.strip():
        raise UserError("no value follows `=`. Write one, or `null` for none.")
    if len(text) > MAX_LENGTH:
        raise UserError(f"the value is longer than the limit of {MAX_LENGTH:,} characters. Put it in a file.")
    if key not in (*CHOOSERS, *FOLDER_KEYS, *PATH_KEYS):
        return _parsed(key, text)
    # A path is taken as typed: Hydra would read `007` as a number, and refuse `(`, `=`, `~` or `ä`.
    if exists(expanded(text)):
        return text if key in CHOOSERS else escaped(text)
    if text == "null" or text[0] + text[-1] in ("''", '""') or _FUNCTION.fullmatch(text):
        return _parsed(key, text)
    if key in CHOOSERS and text[0] == "{":
        return _parsed(key, text)
    if "," in text and key not in FOLDER_KEYS:
        return Choices(values=tuple(part.strip() for part in text.split(",")))
    return text


@cache
def _parser() -> OverridesParser:
    return OverridesParser.create()


def _parsed(key: str, text: str) -> Any:
    steps = ((character in "([{") - (character in ")]}") for character in text)
    if max(itertools.accumulate(steps)) > MAX_DEPTH:
        raise UserError(f"the value is nested deeper than the limit of {MAX_DEPTH} levels.")
    try:
        override = _parser().parse_override(f"key={text}")
    except (HydraException, ValueError) as error:
        if not re.match(r"\s*([\[{'\"]|\w+\()", text):
            return Choices(values=tuple(text.split(","))) if "," in text else text  # Text that Hydra wants quoted.
        reason = str(error).splitlines()[0] if "while evaluating" in str(error) else "check its brackets and quotes"
        raise UserError(
            f"cannot read `{text[:200]}`: {reason.rstrip('.')}. "
            "Values look like `0.1`, `[28,28]`, `{type:dense,features:10}`, `a,b` or `range(5)`."
        ) from None
    value: Any = override.value()
    if isinstance(value, grammar.IntervalSweep):
        return _interval(value)
    if isinstance(value, grammar.Glob):
        if key not in CHOOSERS:
            raise UserError(f"`glob` picks among the options of a group: {', '.join(CHOOSERS)}. List the values.")
        values = value.filter(list(options(key)))
    elif isinstance(value, grammar.RangeSweep):
        values = _range(value)
    elif isinstance(value, grammar.ChoiceSweep):
        values = [grammar.Override._convert_value(item) for item in value.list]  # type: ignore[misc]
    else:
        return value
    if not values:
        raise UserError(f"`{text}` gives no values.")
    if getattr(value, "tags", None):
        raise UserError("a tag has no effect on a list of values. Write `tag(log,interval(LOW,HIGH))`.")
    if getattr(value, "shuffle", False):
        random.shuffle(values)
        return Choices(values=tuple(values))
    return Choices(values=tuple(values), ordered=isinstance(value, grammar.RangeSweep))


def _range(sweep: grammar.RangeSweep) -> list[Any]:
    if not sweep.step or not all(math.isfinite(number or 0) for number in (sweep.start, sweep.stop, sweep.step)):
        raise UserError("a range needs finite ends, and a step other than 0.")
    values = list(itertools.islice(sweep.range(), MAX_JOBS + 1))
    if len(values) > MAX_JOBS:
        raise UserError(f"the range holds more than the limit of {MAX_JOBS:,} values. Use a larger step.")
    # Hydra adds binary fractions, which gives 0.30000000000000004, and at times the end that a range leaves out.
    tidy = [float(f"{value:.12g}") if isinstance(value, float) else value for value in values]
    return [value for value in tidy if value != sweep.stop]


def _interval(sweep: grammar.IntervalSweep) -> Interval:
    low, high = sweep.start or 0, sweep.end or 0
    if sweep.tags - {"log"}:
        raise UserError(f"unknown tag `{min(sweep.tags - {'log'})}`. The only one is `log`.")
    if not -math.inf < low < high < math.inf or (sweep.tags and low <= 0):
        raise UserError(f"an interval runs from low to high, and a `log` one starts above 0. Found {low} to {high}.")
    return Interval(low=low, high=high, log=bool(sweep.tags), whole=isinstance(sweep.start, int))
