"""Comparing the runs under some folders."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lenet_jax.errors import UserError
from lenet_jax.files import expanded
from lenet_jax.results.columns import aligned, shown
from lenet_jax.results.comparing.diff import RunDiff
from lenet_jax.results.comparing.gaps import CONFIDENCE
from lenet_jax.results.comparing.runs import ComparedRun, read_run
from lenet_jax.results.comparing.table import Table, tell_apart
from lenet_jax.results.comparing.variants import find_variants
from lenet_jax.results.folder import OUTPUTS, find_runs
from lenet_jax.results.settings import flattened, is_number, value_text
from lenet_jax.text import counted, csv_text, listed

LEGEND = (
    "Scores are accuracy, as mean ± sd over runs. Ranking is on validation alone. The gap to the best has a "
    f"{CONFIDENCE:.0%} interval that allows for seeds, images and the number of settings; `tied` means that it "
    "includes zero."
)
SCORE_COLUMNS = ("validation", "test", "validation_balanced", "test_balanced")
CSV_COLUMNS = (
    *("verdict", "provisional", "runs"),
    *(f"{score}.{part}" for score in SCORE_COLUMNS for part in ("mean", "sd")),
    *("gap.mean", "gap.low", "gap.high", "parameters", "seconds", "ranking", "reason"),
)


@dataclass(frozen=True, repr=False)
class Comparison:
    """A table for each test set. `skipped` says which folders were left out, and why."""

    tables: list[Table]
    skipped: list[str]
    diff: RunDiff | None = None

    def to_json(self) -> list[dict[str, Any]]:
        """What `compare --json` prints."""
        extra = {"pair": self.diff.to_json()} if self.diff else {}
        return [table.to_json() | extra for table in self.tables]

    def to_csv(self) -> str:
        """A row for each variant of each table."""
        keys = list(dict.fromkeys(key for table in self.tables for key in table.keys))
        rows: list[list[Any]] = [["test_set", *keys, *CSV_COLUMNS]]
        for table in self.tables:
            for variant in table.to_json()["groups"]:
                values, settings = flattened(variant), variant["settings"]
                chosen = (settings.get(key, "") for key in keys)
                cells = [value if is_number(value) else value_text(value) for value in chosen]
                rows.append([table.title, *cells, *map(values.get, CSV_COLUMNS)])
        return csv_text(rows)

    def to_html(self) -> str:
        """One page that works offline."""
        from lenet_jax.results.pages.comparison import comparison_page

        return comparison_page(self.tables, self.diff, self.skipped, LEGEND)

    def paragraphs(self, width: int | None = None, encoding: str = "utf-8") -> Iterator[tuple[str | None, list[str]]]:
        """The tables and their notes as text: for each paragraph, a heading if it has one, and its lines."""
        for table in self.tables:
            yield shown(table.title, encoding), []
            yield from ((header, lines) for header, *lines in aligned(*table.text_rows(), width, encoding))
            for note in table.notes:
                yield (
                    None,
                    [shown(line, encoding) for line in (note.text, note.command and f"  {note.command}") if line],
                )
        if self.tables:
            yield None, [shown(LEGEND, encoding)]
        if diff := self.diff:
            yield (
                "Two runs",
                [shown(f"{a}: {run.folder.path}", encoding) for a, run in zip("AB", diff.runs, strict=True)],
            )
            if diff.settings:
                yield from ((header, lines) for header, *lines in aligned(diff.rows(), "<<<", width, encoding))
            for each in diff.changes:
                kinds = {"Fixed": each.names(each.fixed), "Broke": each.names(each.broke)}
                lines = [f"  {kind}: {listed(names)}" for kind, names in kinds.items() if names]
                yield None, [shown(line, encoding) for line in (str(each), *lines)]

    def __repr__(self) -> str:
        lines = []
        for heading, body in self.paragraphs():
            lines += [heading] * bool(heading) + body + [""] * bool(body)
        return "\n".join(map(str, lines + [shown(f"Left out: {reason}") for reason in self.skipped])).strip()

    def _repr_html_(self) -> str:
        from lenet_jax.results.pages.render import render

        return render("notebook.html", comparison=self, legend=LEGEND)


def compare(*paths: Path | str) -> Comparison:
    """Rank and tabulate the runs at or under the paths, by default `outputs`."""
    roots = [expanded(path) for path in paths] or [OUTPUTS]
    for root in roots:
        if not root.is_dir():
            raise UserError(f"{root}: there is no such folder. Name folders that hold runs.")
    runs, skipped = _read_runs(roots)
    by_test_set: dict[object, list[ComparedRun]] = {}
    for run in runs:
        by_test_set.setdefault((run.fingerprints.get("test"), run.metrics.classes), []).append(run)
    tables = []
    for members in by_test_set.values():
        variants, repeats = find_variants(members)
        tables.append(Table(variants))
        if repeats:
            folders = listed([str(run.folder.path) for run in repeats])
            skipped.append(f"{folders}: {counted(len(repeats), 'repeat')} of a seed and fold, which counts once.")
    tell_apart(tables)
    diff = None
    if len(runs) == 2:
        try:
            diff = RunDiff(*runs)
        except UserError as error:
            skipped.append(str(error))
    return Comparison(tables, skipped, diff)


def _read_runs(roots: list[Path]) -> tuple[list[ComparedRun], list[str]]:
    runs, skipped = [], []
    found = {root: find_runs(root) for root in roots}
    skipped += [f"{root}: there is no run in this folder." for root, folders in found.items() if not folders]
    for folder in {folder.path.resolve(): folder for folders in found.values() for folder in folders}.values():
        try:
            runs.append(read_run(folder))
        except UserError as error:
            skipped.append(str(error))
    return runs, skipped
