"""`compare`: rank the runs found under some folders."""

import argparse
import json
from collections.abc import Sequence

from lenet_jax.cli.filters import add_filters
from lenet_jax.cli.tables import show_comparison, show_skipped
from lenet_jax.cli.terminal import note
from lenet_jax.errors import UserError
from lenet_jax.results.comparison import compare
from lenet_jax.text import counted


def run(arguments: Sequence[str]) -> int:
    """Print the comparison, and write it to the files asked for."""
    options = _parser().parse_intermixed_args(arguments)
    comparison = compare(*options.folders, by=options.by, where=options.where, tags=options.tag, last=options.last)
    if not comparison.tables:
        show_skipped(comparison.skipped)
        if options.where or options.tag or options.last:
            raise UserError("no finished run matches. `runs` lists the runs with their tags and status.")
        raise UserError("there is no finished run to compare. Train one, or name the folders that hold yours.")
    for path, write in ((options.csv, comparison.to_csv), (options.html, comparison.to_html)):
        if path:
            write(path)
            note(f"Wrote {path}")
    if options.figures:
        note(f"Wrote {counted(len(comparison.to_figures(options.figures)), 'file')} into {options.figures}")
    if options.json:
        print(json.dumps(comparison.to_json(), indent=2))
    elif options.markdown or options.latex:
        print(comparison.to_markdown() if options.markdown else comparison.to_latex(), end="")
    else:
        show_comparison(comparison)
        return 0
    show_skipped(comparison.skipped)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="lenet-jax compare", description="Rank the runs found under some folders.")
    add_filters(parser)
    parser.add_argument(
        "--by", action="append", default=[], metavar="KEY", help="a row for each value, at its best other settings"
    )
    printed = parser.add_mutually_exclusive_group()
    printed.add_argument("--json", action="store_true", help="print JSON instead of tables")
    printed.add_argument("--markdown", action="store_true", help="print the tables as Markdown")
    printed.add_argument("--latex", action="store_true", help="print the tables as LaTeX")
    parser.add_argument("--csv", metavar="FILE", help="also write the tables as CSV")
    parser.add_argument("--html", metavar="FILE", help="also write a page with charts")
    parser.add_argument("--figures", metavar="FOLDER", help="also write each chart as SVG and PNG")
    return parser
