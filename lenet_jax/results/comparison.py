"""Comparing the runs under some folders, and the forms that the result takes."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lenet_jax.errors import UserError
from lenet_jax.files import PathLike, expanded, write_whole, writing
from lenet_jax.results.catalog import ListedRun, check_key, list_runs
from lenet_jax.results.columns import aligned, nearby, shown, text_rows
from lenet_jax.results.comparing.diff import RunDiff
from lenet_jax.results.comparing.gaps import CONFIDENCE
from lenet_jax.results.comparing.overlap import by_test_set
from lenet_jax.results.comparing.runs import read_compared
from lenet_jax.results.comparing.table import Table, tell_apart
from lenet_jax.results.comparing.variants import find_variants
from lenet_jax.results.filters import Filter, as_words
from lenet_jax.results.paper import latex_table, markdown_table
from lenet_jax.results.settings import INERT_KEYS, REPLICATE_KEYS, flattened, is_number, short_key, value_text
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
    *("gap.mean", "gap.low", "gap.high", "parameters", "seconds", "ranking", "reason", "tried"),
)
CSV_LISTS = ("names", "tags", "folders")


@dataclass(frozen=True, repr=False)
class Comparison:
    """A table for each test set. `runs` are all that were chosen, and `skipped` says which were left out, and why.

    Each `to_` method returns its result, and also writes it to `path` if one is given.
    """

    tables: list[Table]
    runs: list[ListedRun]
    skipped: list[str]
    diff: RunDiff | None = None

    def to_json(self, path: PathLike | None = None) -> list[dict[str, Any]]:
        """What `compare --json` prints."""
        extra = {"pair": self.diff.to_json()} if self.diff else {}
        tables = [table.to_json() | extra for table in self.tables]
        if path is not None:
            _saved(json.dumps(tables, indent=2) + "\n", path)
        return tables

    def to_csv(self, path: PathLike | None = None) -> str:
        """A row for each row of each table."""
        keys = list(dict.fromkeys(key for table in self.tables for key in table.keys))
        rows: list[list[Any]] = [["test_set", *keys, *CSV_COLUMNS, *CSV_LISTS]]
        for table in self.tables:
            for record in table.to_json()["groups"]:
                values, settings = flattened(record), record["settings"]
                chosen = (settings.get(key, "") for key in keys)
                cells = [value if is_number(value) else value_text(value) for value in chosen]
                lists = (" | ".join(record[key]) for key in CSV_LISTS)
                rows.append([table.title, *cells, *map(values.get, CSV_COLUMNS), *lists])
        return _saved(csv_text(rows), path)

    def to_markdown(self, path: PathLike | None = None) -> str:
        """Tables to paste into a README or a report."""
        return _saved("\n".join(markdown_table(table, LEGEND) for table in self.tables), path)

    def to_latex(self, path: PathLike | None = None) -> str:
        """Tables to paste into a paper. They need no package."""
        return _saved("\n".join(latex_table(table, LEGEND) for table in self.tables), path)

    def to_html(self, path: PathLike | None = None) -> str:
        """One page that works offline. Its links to the runs start from `path`, or else from the current folder."""
        from lenet_jax.results.pages.comparison import comparison_page

        home = Path() if path is None else expanded(path).parent
        return _saved(comparison_page(self.tables, self.runs, self.diff, self.skipped, LEGEND, home), path)

    def to_figures(self, folder: PathLike) -> list[Path]:
        """Write each chart into the folder as SVG and as PNG, and return the files."""
        from lenet_jax.results.pages.comparison_charts import table_charts
        from lenet_jax.results.pages.figures import figure_files

        files = figure_files([table_charts(table, {}).all for table in self.tables])
        for name, content in files.items():
            _write(content, expanded(folder) / name)
        return [expanded(folder) / name for name in files]

    def paragraphs(self, width: int | None = None, encoding: str = "utf-8") -> Iterator[tuple[str | None, list[str]]]:
        """The tables and their notes as text: for each paragraph, a heading if it has one, and its lines."""
        for table in self.tables:
            yield shown(table.title, encoding), []
            yield from ((header, lines) for header, *lines in aligned(*text_rows(table.columns()), width, encoding))
            yield None, [shown(f"{heading}: {text}", encoding) for heading, text in table.background().items()]
            for note in table.notes:
                lines = [note.text, f"  {note.command}"] if note.command else [note.text]
                yield None, [shown(line, encoding) for line in lines]
        if self.tables:
            yield None, [shown(LEGEND, encoding)]
        if diff := self.diff:
            folders = (f"{letter}: {run.folder.path}" for letter, run in zip("AB", diff.runs, strict=True))
            yield "Two runs", [shown(line, encoding) for line in folders]
            if diff.settings:
                yield from ((header, lines) for header, *lines in aligned(diff.rows(), "<<<", width, encoding))
            for each in diff.changes:
                lines = [f"  {kind.capitalize()}: {listed(names)}" for kind, names in each.names().items() if names]
                yield None, [shown(line, encoding) for line in (str(each), *lines)]

    def __repr__(self) -> str:
        lines = []
        for heading, body in self.paragraphs():
            lines += [heading] * bool(heading) + body + [""] * bool(body)
        return "\n".join(map(str, lines + [shown(f"Left out: {reason}") for reason in self.skipped])).strip()

    def _repr_html_(self) -> str:
        from lenet_jax.results.pages.comparison import comparison_fragment

        return comparison_fragment(self.tables, self.diff, self.skipped, LEGEND)


def compare(
    *paths: PathLike,
    by: str | Sequence[str] = (),
    where: str | Sequence[str] = (),
    tags: str | Sequence[str] = (),
    last: int | None = None,
) -> Comparison:
    """Rank and tabulate the runs at or under the paths, by default `outputs`. The keywords are `compare`'s options."""
    chosen, skipped = list_runs(paths, Filter.parse(where, tags, last))
    keys = [_checked(key, chosen) for key in dict.fromkeys(as_words(by))]
    runs = []
    if pruned := [str(nearby(run.folder.path)) for run in chosen if run.metrics.status == "pruned"]:
        skipped.append(f"{listed(pruned, 3)}: {counted(len(pruned), 'pruned trial')}, never trained in full.")
    for run in (run for run in chosen if run.metrics.status != "pruned"):
        try:
            runs.append(read_compared(run))
        except UserError as error:
            skipped.append(str(error))
    tables = []
    for members in by_test_set(runs):
        variants, repeats = find_variants(members)
        tables.append(Table(variants, keys))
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
    return Comparison(tables, chosen, skipped, diff)


def _checked(key: str, runs: Sequence[ListedRun]) -> str:
    check_key("--by", key, runs)
    if key in (*REPLICATE_KEYS, *INERT_KEYS, "status") and key != "run.name":
        raise UserError(f"--by {key}: runs that differ only in this share a row. Name a setting, such as `optim`.")
    return key if key == "run.name" else short_key(key)


def _saved(text: str, path: PathLike | None) -> str:
    if path is not None:
        _write(text, expanded(path))
    return text


def _write(content: str | bytes, path: Path) -> None:
    if path.exists() and not path.is_file():
        raise UserError(f"{path}: this is not a file. Name the file to write, such as `comparison.csv`.")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, content)
