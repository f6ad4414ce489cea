"""The variants that share a test set, as a ranked table."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from lenet_jax.results.comparing.advice import Note, advice
from lenet_jax.results.comparing.ranking import ranked
from lenet_jax.results.comparing.variants import Summary, Variant
from lenet_jax.results.predictions import SCORED_SPLITS
from lenet_jax.results.settings import SOURCE_KEYS, deciding, identity, is_number, settings_text, value_text, varying
from lenet_jax.text import counted


class Cell(NamedTuple):
    """What a cell shows, and the number that it sorts by, if any."""

    text: str
    number: float | None = None


class Table:
    """Variants with their verdicts, best first."""

    def __init__(self, variants: Sequence[Variant]) -> None:
        _name(variants)
        self.keys = list(dict.fromkeys(key for variant in variants for key in variant.settings))
        self.variants = ranked(variants)
        self.notes = list(advice(self.variants))
        first = self.variants[0].runs[0]
        self.data, self.classes = first.source, first.metrics.classes
        tested = first.metrics.examples.get("test")
        self.title = f"{self.data} ({counted(tested, 'test image') if tested else 'no test split'})"
        self.unbalanced = any(run.unbalanced for variant in variants for run in variant.runs)
        self.splits = [split for split in SCORED_SPLITS if any(variant.summary(split) for variant in variants)]
        if self.unbalanced:
            split = self.splits[-1]
            baseline = next(filter(None, (variant.summary(split, "majority_baseline") for variant in variants))).mean
            self.notes.append(Note(f"Classes are unbalanced: the majority baseline on {split} is {baseline:.2%}."))

    def label(self, variant: Variant) -> str:
        """A variant's name: the settings that vary, or else its model."""
        return settings_text(variant.settings) or variant.runs[0].settings["model.name"]

    def columns(self) -> list[tuple[str, str, list[Cell]]]:
        """Each column's title, its side (`<` or `>`) and its cells."""
        variants = self.variants
        scores = [(split.capitalize(), split, "accuracy") for split in self.splits]
        if self.unbalanced:
            scores += [(f"Balanced {split}", split, "balanced_accuracy") for split in self.splits]
        columns = [
            ("#", ">", [Cell(str(row), row) for row in range(1, len(variants) + 1)]),
            *((key, "<", [_setting(variant, key) for variant in variants]) for key in self.keys),
            ("Verdict", "<", [Cell(variant.verdict + " (provisional)" * variant.provisional) for variant in variants]),
            *((title, "<", [_score(variant.summary(*score)) for variant in variants]) for title, *score in scores),
            ("Gap, in points", "<", [_gap(variant) for variant in variants]),
            ("Runs", ">", [Cell(f"{len(variant.runs):,}", len(variant.runs)) for variant in variants]),
            ("Parameters", ">", [Cell(f"{variant.parameters:,}", variant.parameters) for variant in variants]),
            ("Time", ">", [Cell(f"{variant.seconds:,.1f} s", variant.seconds) for variant in variants]),
        ]
        return [column for column in columns if any(cell.text for cell in column[2])]

    def text_rows(self) -> tuple[list[list[str]], str]:
        """The header and the rows as text, and the side of each column."""
        columns = self.columns()
        texts = ([title, *(cell.text for cell in cells)] for title, _, cells in columns)
        return [list(row) for row in zip(*texts, strict=True)], "".join(side for _, side, _ in columns)

    def to_json(self) -> dict[str, Any]:
        notes = [note._asdict() for note in self.notes]
        return {
            "data": self.data,
            "title": self.title,
            "groups": [_record(variant) for variant in self.variants],
            "notes": notes,
        }


def tell_apart(tables: Sequence[Table]) -> None:
    """Add to each title the settings that are fixed within its table, but differ in another.

    A title that is already unlike the others gets only the options of config groups, such as `model=lenet5`.
    """
    titles = [table.title for table in tables]
    configs = [deciding(table.variants[0].runs[0].settings) for table in tables]
    for table, settings in zip(tables, varying(configs), strict=True):
        fixed = {key: value for key, value in settings.items() if {key, key.partition(".")[0]}.isdisjoint(table.keys)}
        if titles.count(table.title) == 1:
            fixed = {key: value for key, value in fixed.items() if "." not in key}
        if fixed:
            table.title += f", with {settings_text(fixed)}"


def _name(variants: Sequence[Variant]) -> None:
    """Give each variant the settings that tell it from the others."""
    firsts = [variant.runs[0] for variant in variants]
    # The same images under two paths are one data set, and take the first of those paths.
    sources: dict[object, dict[str, Any]] = {}
    for run in firsts:
        sources.setdefault(run.data, {key: run.settings.get(key) for key in SOURCE_KEYS})
    configs = [deciding(run.settings) | sources[run.data] for run in firsts]
    if len(set(map(identity, configs))) < len(configs):  # The files changed between runs.
        for config, run in zip(configs, firsts, strict=True):
            config["data.fingerprint"] = "-".join(part[:6] for part in run.data if part)
    typed = {key for variant in variants for run in variant.runs for key in run.typed}
    for variant, settings in zip(variants, varying(configs, typed), strict=True):
        variant.settings = settings


def _setting(variant: Variant, key: str) -> Cell:
    value = variant.settings.get(key, "-")
    return Cell(value_text(value), value if is_number(value) else None)


def _score(summary: Summary | None) -> Cell:
    if summary is None:
        return Cell("-")
    return Cell(f"{summary.mean:6.2%}" + ("" if summary.sd is None else f" ± {100 * summary.sd:.2f}"), summary.mean)


def _gap(variant: Variant) -> Cell:
    if variant.gap is None:
        return Cell("", 0 if variant.verdict == "best" else None)
    return Cell("{:.2f} [{:.2f}, {:.2f}]".format(*(100 * share for share in variant.gap)), variant.gap.mean)


def _record(variant: Variant) -> dict[str, Any]:
    def plain(value: Any) -> dict[str, Any] | None:
        return value and value._asdict()

    return {
        "settings": variant.settings,
        "runs": len(variant.runs),
        **{split: plain(variant.summary(split)) for split in SCORED_SPLITS},
        **{f"{split}_balanced": plain(variant.summary(split, "balanced_accuracy")) for split in SCORED_SPLITS},
        "verdict": variant.verdict,
        "provisional": variant.provisional,
        "gap": plain(variant.gap),
        "ranking": variant.ranking,
        "reason": variant.reason,
        "parameters": variant.parameters,
        "seconds": variant.seconds,
        "folders": list(map(str, variant.folders)),
    }
