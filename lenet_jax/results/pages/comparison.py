"""The page of a comparison, and its form in a notebook."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from lenet_jax.results.catalog import ListedRun
from lenet_jax.results.comparing.diff import RunDiff
from lenet_jax.results.comparing.table import Table
from lenet_jax.results.listing import run_columns
from lenet_jax.results.pages.comparison_charts import Problems, leaders, read_all, table_charts
from lenet_jax.results.pages.links import link
from lenet_jax.results.pages.render import gallery, render


def comparison_page(
    tables: Sequence[Table],
    runs: Sequence[ListedRun],
    diff: RunDiff | None,
    skipped: Sequence[str],
    legend: str,
    home: Path,
) -> str:
    """Each table with its charts, then every run. `home` is the folder that the page will lie in."""
    problems: Problems = {}
    sections = [
        {
            "table": table,
            "leaders": len(leaders(table)),
            "charts": table_charts(table, problems),
            "matrices": list(_matrices(table, problems)),
        }
        for table in tables
    ]
    values = {"sections": sections, "skipped": [*skipped, *problems], "diff": diff, "runs": run_columns(runs)}
    return render("comparison.html", legend=legend, gallery=gallery, link=partial(link, home.resolve()), **values)


def comparison_fragment(tables: Sequence[Table], diff: RunDiff | None, skipped: Sequence[str], legend: str) -> str:
    """Each table with its charts, for a notebook."""
    problems: Problems = {}
    sections = [(table, table_charts(table, problems).all) for table in tables]
    return render("notebook.html", sections=sections, diff=diff, skipped=[*skipped, *problems], legend=legend)


def _matrices(table: Table, problems: Problems) -> Iterator[dict[str, Any]]:
    """The confusion matrix of each of the first rows, summed over its runs."""
    count = len(table.classes)
    for split in table.splits[-1:]:
        for row in leaders(table):
            found = read_all(row, lambda folder: folder.read_predictions(count, (split,)).get(split), problems)  # noqa: B023
            if runs := list(filter(None, found)):
                matrix = sum(run.matrix(count) for run in runs)
                yield {"label": table.label(row), "split": split, "runs": len(runs), "matrix": matrix}
