"""Names, tags, `runs`, and the filters that it shares with `compare`."""

import json
from pathlib import Path

import pytest

from lenet_jax.config.yaml_file import parse_yaml
from lenet_jax.results.config_file import read_settings


@pytest.fixture
def month(add):
    """Four runs, which started in another order than that of their folders."""
    runs = [
        add({"run.name": "Base, first", "run.tags": ["paper"], "run.notes": "one\ntwo"}, 0.9, seeds=[0]),
        add({"optim": "adam", "run.name": "wide-1", "run.tags": ["paper", "week2"]}, 0.8, seeds=[0]),
        add({"optim": "sgd", "optim.lr": 0.001, "run.name": "wide-2", "data.size": [14, 16]}, 0.7, seeds=[0]),
        add({"optim.lr": 9.0}, seeds=[0], status="running"),
    ]
    for run, day in zip(runs, (3, 1, 4, 2), strict=True):
        (run.path / "train.log").write_text(f"2027-01-0{day} 10:15:00 Training from step 0 of 300.\n")


@pytest.mark.usefixtures("month")
def test_each_run_has_a_line_and_the_latest_is_last(cli):
    lines = [" ".join(line.split()) for line in cli("runs").out.strip().splitlines()]

    assert lines[0] == "Date Name Tags Data Model Seed Status Validation Test Folder Notes"
    assert lines[2] == "2027-01-02 10:15 mnist lenet5 0 running - - outputs/3"
    assert lines[3] == "2027-01-03 10:15 Base, first paper mnist lenet5 0 finished 90.00% 90.00% outputs/0 one two"
    assert json.loads(cli("runs", "--json").out)[0] == {
        **{"date": "2027-01-01T10:15:00", "name": "wide-1", "tags": ["paper", "week2"], "notes": None, "data": "mnist"},
        **{"model": "lenet5", "seed": 0, "status": "finished", "validation": 0.8, "test": 0.8},
        "folder": str(Path("outputs/1")),
    }


@pytest.mark.usefixtures("month")
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--tag", "paper"], "01"),
        (["--tag", "Paper", "--tag", "week2"], "1"),
        (["--tag", "pap"], ""),
        (["--where", "optim=sgd,Adam"], "12"),
        (["--where", "optim!=sgd,adam"], "03"),
        (["--where", "optim.lr=1e-3"], "2"),
        (["--where", "optim.lr < 0.1", "--where", "optim.lr>=0.003"], "1"),
        (["--where", "optim.beta2>0"], "1"),
        (["--where", "run.name=wide*"], "12"),
        (["--where", "run.name=Base, first"], "0"),
        (["--where", "run.name=null"], "3"),
        (["--where", "data.size=[14,16]"], "2"),
        (["--where", "status=running"], "3"),
        (["--last", "2"], "02"),
        (["--last", "1", "--tag", "paper"], "0"),
        (["--last", "9"], "0123"),
    ],
)
def test_filters_choose_the_same_runs_for_both_commands(cli, options, expected):
    listed = json.loads(cli("runs", "--json", *options).out)
    done = cli("compare", "--json", *options)

    assert sorted(Path(run["folder"]).name for run in listed) == list(expected)
    compared = [
        folder for table in json.loads(done.out or "[]") for row in table["groups"] for folder in row["folders"]
    ]
    assert sorted(Path(folder).name for folder in compared) == list(expected.replace("3", ""))
    assert done.code == (0 if compared else 2)


@pytest.mark.usefixtures("month")
@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--where", "lr=0.1"], "Did you mean `optim.lr`?"),
        (["--where", "name=x"], "Did you mean `run.name`?"),
        (["--where", "optim"], "a key, a sign and a value"),
        (["--where", "optim.lr<low"], "needs a number"),
        (["--last", "0"], "from 1 up"),
    ],
)
def test_a_filter_that_cannot_work_is_refused(cli, options, words):
    done = cli("runs", *options)

    assert (done.code, done.out) == (2, "")
    assert words in done.err


def test_labels_never_split_a_row_and_every_row_leads_to_its_folders(add, groups, cli):
    add({"run.name": "monday", "run.tags": ["a"]}, seeds=[0, 1])
    add({"run.name": "friday", "run.tags": ["b"], "run.notes": "more seeds"}, seeds=[2, 3])
    add({"optim.lr": 0.5}, 0.5, seeds=[0, 1])

    assert [(row["names"], row["tags"], row["runs"]) for row in groups()] == [
        (["monday", "friday"], ["a", "b"], 4),
        ([], [], 2),
    ]
    assert [line.split()[-1] for line in cli("compare").out.splitlines()[2:4]] == ["outputs/{0..3}", "outputs/{4,5}"]


def test_labels_may_be_edited_by_hand_or_be_absent(add, cli):
    for section in ("run: {name: 2027-01-02, tags: 7}\n", ""):
        path = add(seeds=[0]).path / "config.yaml"
        path.write_text(path.read_text().replace("run:\n  name: null\n  tags: []\n  notes: null\n", section))

    assert [(run["name"], run["tags"]) for run in json.loads(cli("runs", "--json").out)] == [
        ("2027-01-02", ["7"]),
        (None, []),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "a: 1\nb:\n  c: [1, 2]\nd: 1e-3",
        "# A comment\na: &x [1]\nb: *x\n",
        'a: "one\nb: two"\nc: 3\n',
        "a: {b: 1,\nc: 2}\nd: 3\n",
        "a: |\n  one\n\nb: |\n  two\n",
        "\ufeffa: 1\r\nb: 2\r\n",
    ],
)
def test_a_config_read_by_sections_equals_the_whole(tmp_path, text):
    (tmp_path / "config.yaml").write_bytes(text.encode())

    read_settings(tmp_path / "config.yaml").clear()

    assert read_settings(tmp_path / "config.yaml") == parse_yaml(text.encode())
