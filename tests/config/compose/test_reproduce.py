import hashlib
import shutil
import statistics
from dataclasses import replace
from pathlib import Path

import pytest

from lenet_jax.data.files.named import NAMED, locate
from lenet_jax.progress import untracked
from lenet_jax.results.folder import find_runs
from lenet_jax.runner.launch import launch
from lenet_jax.runner.outcome import Outcome
from lenet_jax.runner.plan import Planner
from lenet_jax.runner.reproduce import prepare

TINY = """
model: mlp100
data: {limit_train: 128, limit_test: 100, validation: 100}
train: {epochs: 2}
"""


def row(result, name):
    return next(line for line in result.out.splitlines() if line.startswith(f"{name} "))


def test_reproduce_prints_the_mean_and_spread_of_its_seeds_and_a_verdict_for_each(cli, experiment):
    experiment(TINY + "published: 0.15\nexpected: {accuracy: 0.12, seeds: 3}", "met.yaml")
    experiment(TINY + "published: 0.99\nexpected: {accuracy: 0.12, seeds: 1}", "below.yaml")
    doubtful = "published: {accuracy: 0.15, reproducible: false, note: A misprint.}\n"
    experiment(TINY + doubtful + "expected: {accuracy: 0.12, seeds: 1}", "doubtful.yaml")

    result = cli("reproduce", "met.yaml", "below.yaml", "doubtful.yaml", "hydra.sweep.dir=all", "device=cpu")

    runs = find_runs("all/met")
    scores = [100 * run.read_metrics().test.accuracy for run in runs]
    assert (result.code, [run.read_config().seed for run in runs]) == (0, [0, 1, 2])
    ours = [f"{statistics.mean(scores):.2f}%", "±", f"{statistics.stdev(scores):.2f}"]
    assert row(result, "met.yaml").split()[1:7] == ["15.00%", "12.00%", *ours, "3"]
    assert row(result, "met.yaml").endswith("  reproduced")
    assert row(result, "below.yaml").endswith("  as expected")
    assert row(result, "doubtful.yaml").endswith("as expected; the published figure is not reproducible")
    assert "A misprint." in result.out


@pytest.mark.parametrize(
    ("figure", "overrides", "code", "verdict"),
    [
        (0.99, [], 1, "falls short"),
        (0.12, ["optim.lr=0.2"], 0, "as expected, with an altered recipe"),
        (0.0, ["optim.lr=1e30"], 1, "falls short: 1 seed did not finish"),
    ],
)
def test_only_the_experiments_own_recipe_at_its_figure_counts_as_reproduced(
    figure, overrides, code, verdict, cli, experiment
):
    experiment(TINY + f"published: {figure}\nexpected: {figure}")

    result = cli("reproduce", "mine.yaml", "--seeds", 1, *overrides)

    assert result.code == code
    assert row(result, "mine.yaml").endswith(verdict)


@pytest.mark.parametrize(
    ("unstable", "diverging", "code", "verdict"),
    [
        ("true", {0}, 0, "as expected; 1 more seed diverged"),
        ("true", {0, 2}, 1, "falls short: 2 seeds did not finish"),
        ("false", {0}, 1, "falls short: 1 seed did not finish"),
    ],
)
def test_a_recipe_declared_unstable_may_lose_a_minority_of_its_seeds(
    unstable, diverging, code, verdict, cli, experiment, monkeypatch
):
    def launch_with_divergence(request, observer):
        wild = [job.model_copy(update={"optim": job.optim.model_copy(update={"lr": 1e30})}) for job in request.jobs]
        jobs = tuple(wild[job.seed] if job.seed in diverging else job for job in request.jobs)
        return launch(replace(request, jobs=jobs), observer)

    monkeypatch.setattr("lenet_jax.cli.reproduce.launch", launch_with_divergence)
    experiment(TINY + f"expected: {{accuracy: 0.12, seeds: 3, unstable: {unstable}}}")

    result = cli("reproduce", "mine.yaml")

    assert result.code == code
    assert row(result, "mine.yaml").endswith(verdict)


def test_with_no_names_the_mnist_tutorials_run(cli, monkeypatch):
    asked = []

    def launch(request, observer):
        asked.append((request.arguments[0].removeprefix("experiment="), len(request.jobs)))
        return Outcome(Path(), [], [])

    monkeypatch.setattr("lenet_jax.cli.reproduce.launch", launch)
    cli("reproduce")

    assert asked == [("dl4j_lenet", 7), ("dl4j_mlp1000", 5), ("dl4j_mlp100", 5), ("keras_lenet5", 5)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["dl4j_mlp100", "keras_lenet"], "Did you mean `keras_lenet5`?"),
        (["dl4j_mlp100", "mine.yaml"], "states no figure"),
        (["dl4j_mlp100", "keras_lenet5", "data.size=4"], "does not fit"),
        (["dl4j_mlp100", "optim.lr=0.1,0.2"], "is a sweep"),
        (["dl4j_mlp100", "--seeds", "0"], "--seeds: found 0"),
    ],
)
def test_a_mistake_in_any_experiment_is_found_before_the_first_trains(arguments, message, cli, experiment):
    experiment(TINY)

    result = cli("reproduce", *arguments)

    assert (result.code, Path("outputs").exists()) == (2, False)
    assert message in result.err


def test_other_data_is_an_altered_recipe_and_a_true_copy_is_not(cli, experiment):
    experiment(TINY + "published: 0.12\nexpected: {accuracy: 0.12, seeds: 1}")
    for folder in ("copy", "other"):
        shutil.copytree(locate("mnist", untracked), folder)
    for kind in ("images-idx3", "labels-idx1"):
        shutil.copy(f"other/t10k-{kind}-ubyte.gz", f"other/train-{kind}-ubyte.gz")

    assert row(cli("reproduce", "mine.yaml", "data.path=copy"), "mine.yaml").endswith("  reproduced")
    assert row(cli("reproduce", "mine.yaml", "data.path=other"), "mine.yaml").endswith("with an altered recipe")


@pytest.mark.parametrize("published", [True, False])
def test_a_set_that_was_never_downloaded_is_known_by_its_checksums(published, experiment, monkeypatch, tmp_path):
    folder = locate("mnist", untracked)
    sums = {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in folder.glob("*.gz")}
    monkeypatch.setenv("LENET_JAX_CACHE", str(tmp_path))
    if published:
        monkeypatch.setitem(NAMED, "kmnist", replace(NAMED["kmnist"], files=sums))
    argument = experiment("model: mlp100\ndata: kmnist\nexpected: 0.5")

    assert prepare("mine", [argument], [f"data.path={folder}"], 1, Planner()).altered != published


def test_a_config_dir_offers_experiments_and_a_main_config(cli, files):
    figure = "expected: {accuracy: 0.12, seeds: 1}"
    files({"conf/main.yaml": TINY + figure, "conf/experiment/mine.yaml": "defaults: [/main]\n" + figure})

    assert row(cli("reproduce", "-cd", "conf", "mine"), "mine").endswith("as expected")
    assert row(cli("reproduce", "-cd", "conf", "-cn", "main"), "main").endswith("as expected")
