import errno
import json
import os
import subprocess
import sys

import pytest

from lenet_jax.results.folder import RunFolder, find_runs

TINY = ["model=mlp100", "data.limit_train=128", "data.limit_test=100", "data.validation=100", "train.epochs=2"]


@pytest.mark.parametrize("made", [0, 2])
@pytest.mark.parametrize(
    "sweep", [["--multirun", "seed=0,1,2"], ["optim.lr=interval(0.01,0.1)", "search.trials=3"]], ids=["grid", "search"]
)
def test_a_sweep_that_stops_while_making_its_folders_loses_no_job(cli, tmp_path, monkeypatch, sweep, made):
    write = RunFolder.write_config

    def write_until_full(folder, config):
        if folder.path.name == str(made):
            raise OSError(errno.ENOSPC, "No space left on device")
        write(folder, config)

    with monkeypatch.context() as patch:
        patch.setattr(RunFolder, "write_config", write_until_full)
        assert cli(*TINY, *sweep, "hydra.sweep.dir=sweep").code == 1

    assert cli("resume", "sweep").code == 0
    runs = find_runs(tmp_path / "sweep")
    assert [run.read_metrics().status for run in runs] == ["finished"] * 3
    assert len({run.read_config() for run in runs}) == 3
    assert not (tmp_path / "sweep" / "jobs.json").exists()


def test_a_run_outlives_the_reader_of_its_output(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)

    command = [sys.executable, "-m", "lenet_jax", *TINY, "hydra.run.dir=run"]
    done = subprocess.run(command, cwd=tmp_path, stdout=writer, stderr=writer, timeout=120)

    os.close(writer)
    assert done.returncode == 0
    assert json.loads((tmp_path / "run" / "metrics.json").read_bytes())["status"] == "finished"


@pytest.mark.parametrize(
    ("word", "message"),
    [("model.name=caf\udce9", "`caf\\udce9` is not text"), ("mine.yaml", "write `experiment=mine.yaml`")],
    ids=["undecodable", "bare file"],
)
def test_a_word_that_cannot_be_used_is_refused_before_any_folder_is_made(cli, tmp_path, word, message):
    result = cli(word)

    assert result.code == 2
    assert message in result.err
    assert not list(tmp_path.iterdir())
