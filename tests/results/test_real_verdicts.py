"""Verdicts on runs that were really trained, whose seeds move many images at once."""

import json

from benchmarks.verdicts import false_alarms, read_pool

SHORT = ("model=mlp100", "data.size=14", "data.limit_train=300", "data.limit_test=10", "data.validation=2000")


def test_short_runs_of_equal_settings_are_rarely_worse_and_an_untrained_one_is(cli, tmp_path):
    assert cli("-m", *SHORT, "train.epochs=1", "seed=range(24)", "hydra.sweep.dir=pool").code == 0
    assert cli(*SHORT, "train.epochs=1", "optim.lr=1e-6", "hydra.run.dir=untrained").code == 0
    pool = read_pool(tmp_path / "pool")

    for shape in [(1, 1), (1,) * 8, (1, 2, 3, 4, 5)]:
        assert false_alarms(pool, shape, tables=200) <= 0.05
    (table,) = json.loads(cli("compare", "pool/0", "untrained", "--json").out)
    assert [row["verdict"] for row in table["groups"]] == ["best", "worse"]
