"""The options with which `runs` and `compare` choose runs."""

import argparse


def add_filters(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folders", nargs="*", metavar="FOLDER", help="where to look for runs (default: outputs)")
    filters = parser.add_argument_group("choosing runs")
    filters.add_argument(
        "--where",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help='only runs with this setting or status, such as optim=sgd,adam, "run.name=wide*" or "optim.lr<0.1"',
    )
    filters.add_argument("--tag", action="append", default=[], help="only runs with this among their run.tags")
    filters.add_argument("--last", type=int, metavar="N", help="only the N runs that started last")
