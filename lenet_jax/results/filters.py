"""Choosing among runs: `--where`, `--tag` and `--last`."""

import fnmatch
import math
import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from lenet_jax.errors import UserError
from lenet_jax.files import expanded
from lenet_jax.results.settings import is_number, value_text

ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_CONDITION = re.compile(r"\s*([\w.]+)\s*(!=|<=|>=|==?|<|>)\s*(.*\S)\s*", re.DOTALL)
_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^\[]*\])")


@dataclass(frozen=True)
class Condition:
    """One `--where`, such as `optim=sgd,adam` or `optim.lr<0.1`."""

    key: str
    sign: str
    text: str

    @classmethod
    def parse(cls, word: str) -> "Condition":
        if not (match := _CONDITION.fullmatch(word)):
            raise UserError(f'--where {word}: write a key, a sign and a value, as in `optim=adam` or "optim.lr<0.1".')
        condition = cls(*match.groups())
        if condition.sign in ORDERS and math.isnan(_number(condition.text)):
            raise UserError(f"--where {word}: `{condition.sign}` needs a number after it.")
        return condition

    def holds(self, value: Any) -> bool:
        if self.sign in ORDERS:
            return is_number(value) and ORDERS[self.sign](value, _number(self.text))
        choices = (self.text, *_COMMA_OUTSIDE_BRACKETS.split(self.text))
        return any(_matches(value, choice.strip()) for choice in choices) != (self.sign == "!=")


@dataclass(frozen=True)
class Filter:
    """A run must meet every condition and have every tag. Of those that do, the `last` few to start are kept."""

    conditions: tuple[Condition, ...] = ()
    tags: tuple[str, ...] = ()
    last: int | None = None

    @classmethod
    def parse(
        cls, where: str | Sequence[str] = (), tags: str | Sequence[str] = (), last: int | None = None
    ) -> "Filter":
        if last is not None and last < 1:
            raise UserError(f"--last {last}: give a number of runs, from 1 up.")
        return cls(tuple(map(Condition.parse, as_words(where))), as_words(tags), last)


def as_words(words: str | Sequence[str]) -> tuple[str, ...]:
    """From Python, one word may stand for a list of one."""
    return (words,) if isinstance(words, str) else tuple(words)


def _matches(value: Any, text: str) -> bool:
    if is_number(value):
        return value == _number(text) or value_text(value) == text  # As typed, or as a table rounds it.
    if isinstance(value, list):
        return "".join(value_text(value).split()) == "".join(text.split()) or any(_matches(v, text) for v in value)
    shown, pattern = value_text(value), text.casefold().replace("[", "[[]")
    return fnmatch.fnmatchcase(shown.casefold(), pattern) or shown == str(expanded(text).absolute())


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
