"""`compare --by`, and the settings that have no column."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

from lenet_jax.results.comparing.ranking import ranked
from lenet_jax.results.comparing.variants import Variant


def test_each_optimizer_is_shown_at_its_own_best_rate(add, groups):
    scores = {"sgd": (0.60, 0.90, 0.70), "adam": (0.902, 0.80, None), "adamw": (0.5, 0.6, 0.4), "muon": (None, None)}
    for optim, shares in scores.items():
        for rate, share in zip((0.001, 0.1, 1.0), shares, strict=False):
            add({"optim": optim, "optim.lr": rate}, share or 0, status="finished" if share else "diverged")

    assert [(*row["settings"].values(), row["verdict"], row["tried"]) for row in groups("--by", "optim")] == [
        ("adam", 0.001, "best", 3),
        ("sgd", 0.1, "tied", 3),
        ("adamw", 0.1, "worse", 3),
        ("muon", 0.001, "unranked", 2),
    ]
    assert [tuple(row["settings"].values()) for row in groups("--by", "optim.lr")] == [
        (0.001, "adam"),
        (0.1, "sgd"),
        (1.0, "sgd"),
    ]


def test_what_an_option_brings_and_what_all_share_is_shown(add, cli):
    add({"optim": "sgd"})
    add({"optim": "adam"})

    (table,) = json.loads(cli("compare", "--json").out)

    assert table["brought"]["optim=sgd"] == {"optim.lr": 0.3, "optim.momentum": 0, "optim.l2": 1e-4, "optim.clip": 1}
    assert table["brought"]["optim=adam"]["optim.clip"] is None
    assert table["shared"].items() >= {"model": "lenet5", "train.batch_size": 64, "optim.weight_decay": 0}.items()
    assert "optim.lr" not in table["shared"]
    text = cli("compare").out
    assert "optim=sgd brings: optim.lr=0.3 " in text
    assert "All rows share: model=lenet5 " in text


def test_a_value_that_was_hardly_tuned_is_worse_only_if_tuning_cannot_explain_it(add, groups):
    for step in range(10):
        add({"optim": "adam", "optim.lr": (1 + step) / 100}, 0.95 - step / 50, seeds=[0])
    add({"optim": "sgd"}, 0.8, seeds=[0])
    add({"optim": "adamw"}, 0.2, seeds=[0])

    assert [row["verdict"] for row in groups("--by", "optim")] == ["best", "tied", "worse"]


@pytest.mark.parametrize(("key", "words"), [("optm", "Did you mean `optim`?"), ("seed", "share a row")])
def test_a_key_that_cannot_make_rows_is_refused(add, cli, key, words):
    add()

    done = cli("compare", "--by", key)

    assert (done.code, words in done.err) == (2, True)


def trial(random, value, accuracy):
    metrics = SimpleNamespace(parameters=1, examples={})
    run = SimpleNamespace(seed=0, fold=0, diverged=False, settled=False, data=("", ""), metrics=metrics)
    run.right = random.random(2000) < accuracy
    return Variant([run], {"optim": value})


@pytest.mark.parametrize("counts", [(1, 10), (3, 30), (2, 2, 20)])
@pytest.mark.parametrize("harm", [0, 0.3], ids=["equal trials", "rates drawn at random"])
def test_equal_values_are_rarely_worse_when_one_has_ten_times_the_trials(counts, harm):
    random, alarms = np.random.default_rng(0), 0
    for _ in range(200):
        trials = [
            trial(random, value, 0.95 - harm * random.random() ** 2)
            for value, count in enumerate(counts)
            for _ in range(count)
        ]
        alarms += any(row.verdict == "worse" for row in ranked(trials, lambda each: each.settings["optim"]))

    assert alarms / 200 <= 0.05
