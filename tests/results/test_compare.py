import csv
import json
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from lenet_jax.results.comparison import compare
from tests.results.runs import make_config, make_run


def verdicts(groups):
    return [(group["settings"], group["verdict"]) for group in groups]


def test_ranking_is_on_validation_alone(add, groups):
    add({"optim.lr": 0.01}, 0.80, test_accuracy=0.99)
    add({"optim.lr": 0.03}, 0.90, test_accuracy=0.50)
    add({"optim.lr": 0.1}, 0.899, test_accuracy=0.60)

    found = groups()

    assert verdicts(found) == [({"optim.lr": 0.03}, "best"), ({"optim.lr": 0.1}, "tied"), ({"optim.lr": 0.01}, "worse")]
    assert found[0]["validation"] == pytest.approx({"mean": 0.901, "sd": 0.001})
    assert (found[0]["runs"], found[0]["test"]["mean"], found[0]["provisional"]) == (3, 0.5, False)
    assert 0 < found[2]["gap"]["low"] < 0.1 < found[2]["gap"]["high"]


def test_settings_that_cannot_change_a_result_do_not_split_a_group(add, groups):
    inert = {"train.log_every": 5, "train.checkpoint_seconds": 1, "train.tensorboard": True, "device": "cpu"}
    add(seeds=[0])
    add({**inert, "data.path": "/a/copy", "data.name": "idx"}, seeds=[1])

    assert [(group["settings"], group["runs"]) for group in groups()] == [({}, 2)]


def test_other_training_images_split_a_group(add, groups):
    add({"data.path": "/photos"}, train="before")
    add({"data.path": "/photos"}, 0.8, train="after")

    assert [group["settings"]["data.fingerprint"][:5] for group in groups()] == ["befor", "after"]


def test_another_option_shows_as_its_name_and_not_as_its_keys(add, groups):
    add({"optim": "adam", "model": "mlp100"}, 0.9)
    add({}, 0.8)
    assert [group["settings"] for group in groups()] == [
        {"model": "mlp100", "optim": "adam"},
        {"model": "lenet5", "optim": "nesterov"},
    ]

    add({"optim.lr": 0.5}, 0.7)
    assert groups()[2]["settings"] == {"model": "lenet5", "optim": "nesterov", "optim.lr": 0.5}


def test_a_key_typed_beside_another_option_is_shown(add, groups):
    run = add({"optim": "adam", "optim.lr": 0.5}, seeds=[0])
    run.write_environment(run.read_environment() | {"command": ["optim=adam", "optim.lr=0.5"]})
    add({}, 0.8)

    assert groups()[0]["settings"] == {"optim": "adam", "optim.lr": 0.5}


def test_a_changed_layer_shows_its_key_and_a_rewritten_list_shows_as_one(add, groups):
    layers = make_config().model.model_dump()["layers"]
    add({}, 0.9)
    add({"model.layers": [layers[0] | {"features": 32}, *layers[1:]]}, 0.8)
    assert groups()[1]["settings"] == {"model.layers.0.features": 32}

    add({"model.layers": layers[2:]}, 0.7)
    assert len({group["settings"].pop("model.layers") for group in groups()}) == 3


def test_each_test_set_has_its_own_table(add, cli):
    add()
    add({"data.size": 14}, test="smaller")

    assert [table["title"] for table in json.loads(cli("compare", "--json").out)] == [
        "mnist (1,000 test images), with data.size=auto",
        "mnist (1,000 test images), with data.size=14",
    ]


def test_groups_that_cannot_be_ranked_show_their_scores_a_reason_and_a_remedy(add, groups, cli):
    add({"optim.lr": 0.1}, 0.8)
    add({"optim.lr": 0.2}, 0.7)
    add({"optim.lr": 9.0}, 0.99, seeds=[0, 1])
    add({"optim.lr": 9.0}, seeds=[2], status="diverged")
    add({"data.validation": 0}, 0.99, validation=None)
    add({"data.seed": 1}, 0.99, validation="others")

    found, text = groups(), cli("compare").out

    assert [group["verdict"] for group in found] == ["best", "worse", "unranked", "unranked", "unranked"]
    assert all(group["test"]["mean"] > 0.98 for group in found[2:])
    assert found[3]["validation"] is None
    for words in ("diverged with seed 2. Lower", "`data.validation=auto`", "same validation images"):
        assert words in text


def test_groups_with_other_validation_images_are_ranked_apart(add, groups):
    for split, accuracy in enumerate([0.9, 0.6]):
        add({"data.seed": split}, accuracy, validation=str(split))
        add({"data.seed": split, "optim.lr": 0.2}, accuracy - 0.1, validation=str(split))

    assert [(g["ranking"], g["verdict"]) for g in groups()] == [(1, "best"), (1, "worse"), (2, "best"), (2, "worse")]


def test_folds_are_replicates(add, groups):
    for fold in range(3):
        for rate, accuracy in ((0.1, 0.9), (0.2, 0.8)):
            changes = {"data.folds": 3, "data.fold": fold, "optim.lr": rate}
            add(changes, accuracy - fold / 10, seeds=[0, 1], train=f"t{fold}", validation=f"v{fold}")

    assert verdicts(groups()) == [({"optim.lr": 0.1}, "best"), ({"optim.lr": 0.2}, "worse")]
    assert [group["runs"] for group in groups()] == [6, 6]


def test_a_repeated_seed_counts_once_and_never_hides_a_divergence(add, groups, cli):
    add(seeds=[0, 1, 1, 1])
    assert groups()[0]["runs"] == 2
    assert "2 repeats of a seed" in cli("compare").err

    add(seeds=[2], status="diverged")
    add(seeds=[2])
    assert groups()[0]["verdict"] == "unranked"


@pytest.mark.parametrize("folder", ["outputs", "Läufe (2), 'alt'"])
def test_one_seed_is_provisional_and_the_printed_command_adds_seeds(add, cli, tmp_path, folder):
    from lenet_jax.config.compose.request import compose

    add({"optim": "adam"}, 0.9, seeds=[0])
    add({"optim.lr": 0.5}, 0.8, seeds=[1])
    (tmp_path / "outputs").rename(tmp_path / folder)

    text = cli("compare", folder).out

    assert "worse (provisional)" in text
    (line,) = (line for line in text.splitlines() if "--multirun" in line)
    assert set(compose(shlex.split(line)[3:]).jobs) == {
        make_config(changes | {"seed": seed})
        for changes in ({"optim": "adam"}, {"optim.lr": 0.5})
        for seed in range(2, 6)
    }


def test_a_best_value_at_the_edge_of_the_grid_is_pointed_out(add, cli):
    add({"optim.lr": 0.01}, 0.8)
    add({"optim.lr": 0.1}, 0.9)
    assert "`optim.lr`, 0.1, is the highest tried. Try higher" in cli("compare").out

    add({"optim.lr": 1.0}, status="diverged")
    assert "tried" not in cli("compare").out


def test_a_setting_far_behind_is_not_tied_for_having_wild_seeds(tmp_path):
    accuracies = {0.1: (0.970, 0.968, 0.971), 0.2: (0.975, 0.90, 0.96), 1.0: (0.80, 0.77, 0.59)}
    for lr, shares in accuracies.items():
        for seed, share in enumerate(shares):
            make_run(tmp_path / f"{lr}-{seed}", {"optim.lr": lr, "seed": seed}, share)

    groups = compare(tmp_path).tables[0].variants

    assert [group.verdict for group in groups] == ["best", "tied", "unranked"]
    assert "Even its best seed is behind" in groups[2].reason


def test_the_folders_of_the_best_setting_are_named(cli, tmp_path):
    for number, (lr, seed) in enumerate([(0.01, 0), (0.1, 0), (0.01, 1), (0.1, 1)]):
        make_run(tmp_path / "sweep" / str(number), {"optim.lr": lr, "seed": seed}, 0.8 + lr)

    assert "The best setting's runs: sweep/1, sweep/3\n" in cli("compare", "sweep").out


def test_the_title_of_a_table_leaves_out_the_details_in_which_other_data_was_trained(tmp_path):
    make_run(tmp_path / "a", {"model": "mlp100", "train.batch_size": 8})
    make_run(tmp_path / "b", {"data": "kmnist"}, test="other")

    assert [table.title for table in compare(tmp_path).tables] == [
        "mnist (1,000 test images), with model=mlp100",
        "kmnist (1,000 test images), with model=lenet5",
    ]


def test_two_runs_show_their_difference_and_the_images_fixed_and_broken(cli, tmp_path):
    images = np.arange(1000)
    make_run(tmp_path / "b", {}, ~np.isin(images, [1, 2, 3]))
    make_run(tmp_path / "a", {"seed": 1, "optim.lr": 0.5}, ~np.isin(images, [3, 4]))

    pair = json.loads(cli("compare", "b", "a", "--json").out)[0]["pair"]

    assert pair["settings"] == {"optim.lr": [0.1, 0.5], "seed": [0, 1]}
    assert pair["test"] == {"fixed": ["image 1", "image 2"], "broke": ["image 4"]}
    assert "On validation, B fixed 2 images and broke 1." in cli("compare", "b", "a").out


def test_unfinished_damaged_and_foreign_folders_are_listed_and_stop_nothing(add, cli, tmp_path):
    add()
    damage = [
        ("metrics.json", "{"),
        ("metrics.json", '{"accuracy": 1}'),
        ("metrics.json", '{"format_version": 9}'),
        ("config.yaml", "seed: 2020-01-01"),
        ("config.yaml", "lr: 1"),
        ("environment.json", '{"data": 3}'),
        ("predictions.npz", "PK"),
    ]
    left = [add(seeds=[7], status=status).path for status in ("running", "interrupted", "failed")]
    for name, text in damage:
        left.append(add(seeds=[7]).path)
        (left[-1] / name).write_text(text)
    (tmp_path / "outputs/other/.hydra").mkdir(parents=True)
    (tmp_path / "outputs/0/history.csv").write_text("?")

    done = cli("compare", "--json", "--html", "page.html")

    assert done.code == 0
    assert json.loads(done.out)[0]["groups"][0]["runs"] == 3
    listed = {line.split(":")[1].replace("\\", "/").split("/")[1] for line in done.err.splitlines() if "Left" in line}
    assert listed == {path.name for path in left} | {"other"}
    assert "history.csv: the file is damaged" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_mistakes_get_a_message_and_exit_2(add, cli, tmp_path):
    (tmp_path / "empty").mkdir()
    add()

    for arguments, words in [
        (["nowhere"], "no such folder"),
        (["empty"], "no finished run"),
        (["--csv", "outputs"], "not a file"),
        (["--html", "outputs/0/config.yaml/x"], "cannot be written"),
    ]:
        done = cli("compare", *arguments)
        assert (done.code, done.out) == (2, "")
        assert words in done.err


def test_csv_has_a_row_for_each_group_and_no_formula(add, cli, tmp_path):
    add({"model.name": "=A1"}, 0.9)
    add({}, 0.8)

    cli("compare", "--csv", "new/table.csv")

    rows = list(csv.DictReader((tmp_path / "new/table.csv").read_text(encoding="utf-8").splitlines()))
    assert [(row["model"], row["verdict"]) for row in rows] == [("'=A1", "best"), ("lenet5", "worse")]
    assert [Path(folder).name for folder in rows[1]["folders"].split(" | ")] == ["3", "4", "5"]
    assert float(rows[1]["validation.mean"]) == pytest.approx(0.801)


def test_unbalanced_classes_add_balanced_accuracy_and_the_baseline(add, cli):
    add(images=4, classes=("a", "b", "c"))

    text = cli("compare").out

    assert "Balanced validation" in text
    assert "majority baseline on test is 50.00%" in text


def test_a_comparison_shows_itself_as_text_and_in_a_notebook(add, tmp_path):
    add({"model.name": "<b>"}, 0.9)
    add({}, 0.8)

    comparison = compare(tmp_path)

    assert repr(comparison).splitlines()[2].split()[:6] == ["1", "<b>", "best", "90.10%", "±", "0.10"]
    assert "&lt;b&gt;</td>" in comparison._repr_html_()
    assert comparison._repr_html_().count("<svg") == 3
    assert "<style" not in comparison._repr_html_()


def test_compare_works_in_an_ascii_locale(add, process):
    add({"model.name": "猫"}, 0.9)
    add({}, 0.8)

    done = process("compare", "--html", "page.html", LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")

    assert done.code == 0
    assert "\\u732b  best     90.10% +/- 0.10" in done.out


def test_compare_imports_nothing_heavy(add, tmp_path):
    add()
    script = "import sys; from lenet_jax.cli.main import main; "
    script += "main(['runs']); assert not main(['compare']); print(*sys.modules)"

    modules = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, encoding="utf-8").split()

    assert "numpy" in modules
    assert not {"jax", "hydra", "scipy", "jinja2"} & set(modules)


def test_four_images_to_none_is_no_evidence_but_a_gap_that_no_seed_explains_is(tmp_path):
    for rate, wrong in {0.1: 10, 0.2: 14}.items():
        make_run(tmp_path / "near" / str(rate), {"optim.lr": rate}, np.arange(1000) >= wrong)
    make_run(tmp_path / "far", {"optim.lr": 0.3}, np.arange(1000) >= 100)

    assert [row["verdict"] for row in compare(tmp_path / "near").to_json()[0]["groups"]] == ["best", "tied"]
    assert [row["verdict"] for row in compare(tmp_path).to_json()[0]["groups"]] == ["best", "tied", "worse"]


@pytest.mark.parametrize(
    ("steps", "schedule", "verdict"), [(5000, "cosine", "worse"), (50, "cosine", "tied"), (5000, "constant", "tied")]
)
def test_one_seed_explains_less_of_a_gap_once_training_has_settled(tmp_path, steps, schedule, verdict):
    images = np.arange(5000)
    for rate, right in {0.1: images >= 500, 0.2: (images < 200) | (images >= 900)}.items():
        run = make_run(tmp_path / str(rate), {"optim.lr": rate, "schedule": schedule}, right)
        run.write_metrics(run.read_metrics().model_copy(update={"steps": steps}))

    assert [row["verdict"] for row in compare(tmp_path).to_json()[0]["groups"]] == ["best", verdict]
