import json

import pytest

from tests.results.runs import make_run


@pytest.fixture
def add(tmp_path):
    """Adds a run for each seed under `outputs`."""
    made = []

    def add(changes=None, accuracy=0.9, seeds=(0, 1, 2), **options):
        for seed in seeds:
            path = tmp_path / "outputs" / str(len(made))
            made.append(make_run(path, {**(changes or {}), "seed": seed}, accuracy + seed / 1000, **options))
        return made[-1]

    return add


@pytest.fixture
def groups(cli):
    """The rows of the only table, from the real command."""

    def groups(*options):
        (table,) = json.loads(cli("compare", "--json", *options).out)
        return table["groups"]

    return groups
