"""`compare`: rank the runs found under some folders."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

from lenet_jax.cli.tables import show_comparison, show_skipped
from lenet_jax.cli.terminal import note
from lenet_jax.errors import UserError
from lenet_jax.files import expanded, write_whole
from lenet_jax.results.comparison import compare


def run(arguments: Sequence[str]) -> int:
    """Print the comparison, and write it to the files asked for."""
    parser = argparse.ArgumentParser(prog="lenet-jax compare", description="Rank the runs found under some folders.")
    parser.add_argument("folders", nargs="*", metavar="FOLDER", help="where to look for runs (default: outputs)")
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    parser.add_argument("--csv", type=Path, metavar="FILE", help="also write the tables as CSV")
    parser.add_argument("--html", type=Path, metavar="FILE", help="also write a page with charts")
    options = parser.parse_intermixed_args(arguments)

    comparison = compare(*options.folders)
    if not comparison.tables:
        show_skipped(comparison)
        raise UserError("there is no finished run to compare. Train one, or name the folders that hold yours.")
    for path, content in ((options.csv, comparison.to_csv), (options.html, comparison.to_html)):
        if path:
            _write(expanded(path), content())
    if options.json:
        print(json.dumps(comparison.to_json(), indent=2))
        show_skipped(comparison)
    else:
        show_comparison(comparison)
    return 0


def _write(path: Path, content: str) -> None:
    if path.exists() and not path.is_file():
        raise UserError(f"{path}: this is not a file. Name the file to write, such as `comparison.csv`.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, content)
    except OSError as error:
        raise UserError(f"{path}: the file cannot be written ({error.strerror}). Choose another place.") from None
    note(f"Wrote {path}")
