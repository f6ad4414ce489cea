import itertools

import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser

from lenet_jax.config.compose.request import compose


def test_jobs_are_those_of_hydras_own_grammar_and_the_last_key_changes_fastest(one):
    words = ["optim=sgd,adam", "seed=range(1,6,3)", "data.size=[8,8],9", "optim.lr=sort(choice(0.3,0.1))"]
    parsed = OverridesParser.create().parse_overrides(words)
    theirs = itertools.product(*([f"{o.key_or_group}={text}" for text in o.sweep_string_iterator()] for o in parsed))

    assert list(compose(["--multirun", *words]).jobs) == [one(*job) for job in theirs]


@pytest.mark.parametrize("flag", ["-m", "--multirun", "hydra.mode=MULTIRUN"])
def test_the_flag_may_stand_between_overrides(flag):
    request = compose(["seed=1,2", flag, "optim=sgd", "--cfg", "job"])

    assert ([job.seed for job in request.jobs], request.sweep, request.print_config) == ([1, 2], True, True)


def test_a_range_of_decimals_gives_the_numbers_as_written():
    assert [job.optim.lr for job in compose(["-m", "optim.lr=range(0.1,0.4,0.1)"]).jobs] == [0.1, 0.2, 0.3]
    assert [job.optim.momentum for job in compose(["-m", "optim.momentum=range(0.9,0,-0.3)"]).jobs] == [0.9, 0.6, 0.3]


def test_glob_picks_options_and_experiments():
    models = compose(["-m", "model=glob(mlp*,exclude=*1000)"]).jobs
    experiments = compose(["-m", "experiment=glob(dl4j_mlp*)"]).jobs

    assert [job.model.name for job in models] == ["mlp100"]
    assert [job.train.batch_size for job in experiments] == [128, 10]


def test_a_key_applies_to_the_options_that_have_it_and_no_job_is_repeated():
    jobs = compose(["-m", "optim=sgd,adam", "optim.beta2=0.9,0.99"]).jobs

    found = [(job.optim.name, getattr(job.optim, "beta2", None)) for job in jobs]
    assert found == [("sgd", None), ("adam", 0.9), ("adam", 0.99)]


def test_a_key_applies_to_the_kinds_of_data_that_have_it():
    jobs = compose(["-m", "data=mnist,emnist", "data.split=letters,digits"]).jobs

    assert [job.data.split for job in jobs] == [None, "letters", "digits"]


def test_a_key_applies_to_the_experiments_that_have_it():
    jobs = compose(["-m", "experiment=dl4j_lenet,keras_lenet5", "optim.beta2=0.9"]).jobs

    assert [getattr(job.optim, "beta2", None) for job in jobs] == [None, 0.9]


SWEEP = """
optim: {lr: 0.5, beta2: 0.5}
hydra:
  sweeper:
    params:
      optim: sgd,adam
      seed: [3, 4]
"""


def test_an_experiment_can_define_a_sweep_that_keeps_its_own_values(experiment):
    request = compose([experiment(SWEEP)])

    assert request.sweep
    assert [(job.optim.name, job.seed) for job in request.jobs] == [("sgd", 3), ("sgd", 4), ("adam", 3), ("adam", 4)]
    assert {job.optim.lr for job in request.jobs} == {0.5}


@pytest.mark.parametrize(("override", "seeds"), [("seed=9", [9, 9]), ("seed=1,2", [1, 2, 1, 2]), ("~seed", [0, 0])])
def test_the_command_line_replaces_a_key_of_an_experiments_sweep(override, seeds, experiment):
    assert [job.seed for job in compose([experiment(SWEEP), override]).jobs] == seeds


def test_an_experiment_can_define_a_search(experiment):
    text = "search: {trials: 5, population: 2}\nhydra: {sweeper: {params: {optim.lr: 'tag(log,interval(0.01,1))'}}}"

    search = compose([experiment(text), "search.trials=7"]).search

    assert (search.settings.trials, search.settings.population) == (7, 2)
    assert search.space["optim.lr"].model_dump() == {"low": 0.01, "high": 1, "log": True, "whole": False}
