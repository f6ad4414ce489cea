import errno
import shlex
import signal
import threading
from pathlib import Path

import pytest

from lenet_jax.results.folder import RunFolder, find_runs, locked
from lenet_jax.training.recorder import RunRecorder
from tests.training import tiny

ALWAYS_SAVING = "train.checkpoint_seconds=1e-9"


@pytest.fixture
def interrupted(cli):
    """Run a command that gets a signal when a job first passes a step."""

    def run(*arguments, step=10, number=signal.SIGINT):
        add_steps, unsent = RunRecorder.add_steps, [number]

        def add_and_signal(member, *records):
            add_steps(member, *records)
            if member.history.step >= step and unsent:
                signal.raise_signal(unsent.pop())

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(RunRecorder, "add_steps", add_and_signal)
            patch.setattr("lenet_jax.training.scheduler.cores", lambda: 1)
            return cli(*arguments)

    return run


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_prints_a_command_that_works_anywhere(
    cli, interrupted, full, unbroken, tmp_path, monkeypatch, number
):
    handler = signal.getsignal(number)

    result = interrupted(full, "hydra.run.dir=my run", number=number)

    run = RunFolder(tmp_path / "my run")
    assert (result.code, run.read_metrics().status, run.read_checkpoint()[1]["step"]) == (130, "interrupted", 11)
    assert signal.getsignal(number) == handler
    monkeypatch.chdir(unbroken[0].path)
    assert cli(*shlex.split(result.err.partition("python -m lenet_jax")[2].splitlines()[0])).code == 0
    assert "Training from step 11 of 24" in (run.path / "train.log").read_text()
    tiny.assert_same_run(run, unbroken[0])


def test_a_signal_does_not_wait_for_a_compilation(cli, full, unbroken, tmp_path):
    compiled = threading.Event()

    def compile_slowly(*_):
        signal.raise_signal(signal.SIGINT)
        compiled.wait(60)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("lenet_jax.training.loop.Engine", compile_slowly)
        result = cli(full, "hydra.run.dir=run")
        compiled.set()

    assert (result.code, RunFolder(tmp_path / "run").read_metrics().status) == (130, "interrupted")
    assert cli("resume", "run").code == 0
    tiny.assert_same_run(RunFolder(tmp_path / "run"), unbroken[0])


def test_a_sweep_resumes_only_its_unfinished_jobs(cli, interrupted, full, unbroken, tmp_path):
    interrupted(full, "--multirun", "seed=0,1,2", "hydra.sweep.dir=sweep", step=24)
    result = interrupted("resume", "sweep")
    runs = find_runs(tmp_path / "sweep")
    assert "1 finished, 2 unfinished" in result.out
    log = (runs[0].path / "train.log").read_text()

    assert cli("resume", "sweep").code == 0

    assert (runs[0].path / "train.log").read_text() == log
    assert (tmp_path / "sweep" / "report.html").exists()
    for run, alone in zip(runs, unbroken, strict=True):
        tiny.assert_same_run(run, alone)
    assert "Nothing was left to train" in cli("resume", "sweep").err


@pytest.mark.parametrize("save", [1, 5])
def test_a_kill_in_the_middle_of_saving_loses_nothing(cli, start, full, unbroken, tmp_path, save):
    killed = start(full, ALWAYS_SAVING, "hydra.run.dir=run", KILL_AT_SAVE=str(save))
    assert "Folder:" not in killed.communicate(timeout=120)[0]
    assert len(list((tmp_path / "run").glob(".*.part"))) == 1

    assert cli("resume", "run").code == 0

    tiny.assert_same_run(RunFolder(tmp_path / "run"), unbroken[0])
    assert list((tmp_path / "run").glob(".*.part")) == []


@pytest.mark.parametrize("first", ["checkpoint.safetensors", "steps.csv", "model.safetensors", "report.html"])
def test_a_full_disk_ends_with_a_message_and_the_run_resumes(cli, full, unbroken, tmp_path, first):
    write, full_since = Path.write_bytes, []

    def write_or_fail(path, content):
        if tmp_path in path.parents and (
            full_since or (first in path.name and (tmp_path / "run/history.csv").exists())
        ):
            full_since.append(write(path, content[:9]))
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, content)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, "write_bytes", write_or_fail)
        result = cli(full, ALWAYS_SAVING, "hydra.run.dir=run")

    assert result.code == 1
    assert "No space left on device" in result.err
    assert cli("resume", "run").code == 0
    tiny.assert_same_run(RunFolder(tmp_path / "run"), unbroken[0])
    assert (tmp_path / "run" / "report.html").exists()


@pytest.mark.parametrize("optimizer", ["adam", "muon"])
def test_the_optimizer_and_the_best_weights_survive_an_interruption(cli, interrupted, plain, tmp_path, optimizer):
    arguments = plain, f"optim={optimizer}", "optim.lr=0.3", "train.patience=2", "train.epochs=40"
    whole = tiny.train(tmp_path / "whole", *arguments)
    best, steps = whole.read_metrics().best_epoch, whole.read_metrics().steps
    assert steps == (best + 2) * tiny.STEPS

    assert interrupted(*arguments, "hydra.run.dir=run", step=best * tiny.STEPS + 1).code == 130
    assert cli("resume", "run").code == 0

    tiny.assert_same_run(RunFolder(tmp_path / "run"), whole)


def test_changed_data_is_refused_until_it_is_put_back(cli, interrupted, full, unbroken, tmp_path):
    tiny.write_data(tmp_path / "mine.npz")
    interrupted(full, "data.path=mine.npz", "hydra.run.dir=run")
    tiny.write_data(tmp_path / "mine.npz", seed=1)

    result = cli("resume", "run")

    assert result.code == 2
    assert "the data has changed since this run began" in result.err
    tiny.write_data(tmp_path / "mine.npz")
    assert cli("resume", "run").code == 0
    tiny.assert_same_run(RunFolder(tmp_path / "run"), unbroken[0])


def test_a_folder_that_another_process_trains_in_is_refused(interrupted, process, full, tmp_path):
    interrupted(full, "hydra.run.dir=run")

    with locked(tmp_path / "run"):
        result = process("resume", "run")

    assert result.code == 2
    assert "another process is training in this folder" in result.err


def test_a_damaged_checkpoint_is_refused_with_a_way_out(cli, interrupted, full, unbroken, tmp_path):
    interrupted(full, "hydra.run.dir=run")
    checkpoint = tmp_path / "run" / "checkpoint.safetensors"
    checkpoint.write_bytes(checkpoint.read_bytes()[:-9])

    result = cli("resume", "run")

    assert result.code == 1
    assert "delete the checkpoint" in result.err
    checkpoint.unlink()
    assert cli("resume", "run").code == 0
    tiny.assert_same_run(RunFolder(tmp_path / "run"), unbroken[0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["nowhere"], "there is no run here"), (["."], "holds several runs"), (["run", "seed=1"], "resumes as it began")],
)
def test_resume_refuses_what_it_cannot_continue(cli, interrupted, full, arguments, message):
    interrupted(full, "hydra.run.dir=run")

    result = cli("resume", *arguments)

    assert result.code == 2
    assert message in result.err
