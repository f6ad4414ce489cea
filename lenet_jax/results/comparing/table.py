"""The variants that share a test set, as a ranked table."""

from collections.abc import Sequence
from typing import Any

from lenet_jax.results.columns import Cell, Column, numbered
from lenet_jax.results.comparing.advice import Note, advice
from lenet_jax.results.comparing.naming import name_variants
from lenet_jax.results.comparing.ranking import ranked
from lenet_jax.results.comparing.variants import Summary, Variant
from lenet_jax.results.predictions import SCORED_SPLITS
from lenet_jax.results.settings import deciding, identity, is_number, settings_text, value_text, varying
from lenet_jax.text import counted, listed

# Shared settings with these values are switched off or left to us, and only JSON lists them.
UNSET: tuple[object, ...] = (None, False, 0, "auto", "none", [])


class Table:
    """`variants` are the rows with their verdicts, best first. Under `by`, they are the best of the `trials`."""

    def __init__(self, trials: Sequence[Variant], by: Sequence[str] = ()) -> None:
        self.trials, self.by = trials, by
        self.brought, self.shared = name_variants(trials)
        for trial in trials:
            trial.settings = {key: trial.runs[0].value(key) for key in by} | trial.settings
        self.keys = list(dict.fromkeys(key for trial in trials for key in trial.settings))
        self.variants = ranked(trials, (lambda trial: identity([trial.settings[key] for key in by])) if by else id)
        self.notes = list(advice(self.variants, trials))
        first = self.variants[0].runs[0]
        self.data, self.classes = first.source, first.metrics.classes
        tested = first.metrics.examples.get("test")
        self.title = f"{self.data} ({counted(tested, 'test image') if tested else 'no test split'})"
        self.unbalanced = any(run.unbalanced for trial in trials for run in trial.runs)
        self.splits = [split for split in SCORED_SPLITS if any(variant.summary(split) for variant in self.variants)]
        if self.unbalanced and self.splits:
            split = self.splits[-1]
            baseline = next(filter(None, (each.summary(split, "majority_baseline") for each in self.variants))).mean
            self.notes.append(Note(f"Classes are unbalanced: the majority baseline on {split} is {baseline:.2%}."))

    def label(self, variant: Variant) -> str:
        """What a chart calls a row: a name that no other has, or the settings that vary, or else its model."""
        if len(variant.names) == 1 and sum(other.names == variant.names for other in self.variants) == 1:
            return variant.names[0]
        return settings_text(variant.settings) or variant.runs[0].settings["model.name"]

    def columns(self) -> list[Column]:
        """Those that would be empty are left out."""
        rows = self.variants
        scores = [(split.capitalize(), split, "accuracy") for split in self.splits]
        if self.unbalanced:
            scores += [(f"Balanced {split}", split, "balanced_accuracy") for split in self.splits]
        columns = [
            Column("#", numbered(range(1, len(rows) + 1)), "place", ">"),
            Column("Name", [Cell(listed(row.names, 3)) for row in rows], "setting"),
            *(Column(key, [_setting(row, key) for row in rows], "setting") for key in self.keys),
            Column("Verdict", [Cell(row.verdict + " (provisional)" * row.provisional) for row in rows], "verdict"),
            *(Column(title, [_score(row.summary(*score)) for row in rows], "score") for title, *score in scores),
            Column("Gap, in points", [_gap(row) for row in rows]),
            Column("Best of", numbered(row.tried for row in rows if self.by), side=">"),
            Column("Runs", numbered(len(row.runs) for row in rows), side=">"),
            Column("Parameters", numbered(row.parameters for row in rows), side=">"),
            Column("Time", [Cell(f"{row.seconds:,.1f} s", row.seconds) for row in rows], side=">"),
            Column("Folders", [Cell.of_folders(row.folders) for row in rows], "folders"),
        ]
        return [column for column in columns if not column.empty]

    def background(self) -> dict[str, str]:
        """The settings that have no column, under headings: what each option brings, and what all rows share."""
        lines = {f"{option} brings": settings_text(settings) for option, settings in self.brought.items()}
        return lines | {"All rows share": settings_text({k: v for k, v in self.shared.items() if v not in UNSET})}

    def to_json(self) -> dict[str, Any]:
        return {
            "data": self.data,
            "title": self.title,
            "groups": [_record(variant) for variant in self.variants],
            "brought": self.brought,
            "shared": self.shared,
            "notes": [{"text": note.text, "command": note.command} for note in self.notes],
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
        "names": variant.names,
        "tags": variant.tags,
        "runs": len(variant.runs),
        "tried": variant.tried,
        **{split: plain(variant.summary(split)) for split in SCORED_SPLITS},
        **{f"{split}_balanced": plain(variant.summary(split, "balanced_accuracy")) for split in SCORED_SPLITS},
        "verdict": variant.verdict,
        "provisional": variant.provisional,
        "gap": plain(variant.gap),
        "ranking": variant.ranking,
        "shared_images": variant.shared_images,
        "reason": variant.reason,
        "parameters": variant.parameters,
        "seconds": variant.seconds,
        "folders": list(map(str, variant.folders)),
    }
