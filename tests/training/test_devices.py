"""Simulated CPU devices, and processes that meet over loopback."""

import socket

import pytest

from lenet_jax.results.folder import RunFolder, find_runs, locked
from tests.training import tiny

ALWAYS_SAVING = "train.checkpoint_seconds=1e-9"
FULL_DISK = """
def fail(*_):
    raise OSError("No space left on device")
from lenet_jax.results.folder import RunFolder
RunFolder.write_checkpoint = fail
"""
DEATH = """
from lenet_jax.training.recorder import RunRecorder
add_steps = RunRecorder.add_steps
RunRecorder.add_steps = lambda run, *rest: psutil.Process().kill() if run.history.step > 10 else add_steps(run, *rest)
"""


@pytest.fixture
def pair(start):
    """Run a command in two processes, each after its own prelude. Gives their exit codes and their output."""

    def run(*arguments, preludes=("", "")):
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"
        group = {"JAX_COORDINATOR_ADDRESS": address, "JAX_COORDINATOR_BIND_ADDRESS": address, "JAX_NUM_PROCESSES": "2"}
        both = [start(*arguments, **group, JAX_PROCESS_ID=str(n), PRELUDE=code) for n, code in enumerate(preludes)]
        outputs = [process.communicate(timeout=120)[0] for process in both]
        return [process.returncode for process in both], outputs

    return run


def test_four_devices_sharing_an_uneven_batch_match_one(process, full, unbroken, tmp_path):
    result = process(full, "devices=4", "hydra.run.dir=run", JAX_NUM_CPU_DEVICES="4")

    assert "4 devices" in result.err
    tiny.assert_close_run(RunFolder(tmp_path / "run"), unbroken[0])


def test_a_sweep_spread_over_four_devices_matches_one(process, full, unbroken, tmp_path):
    result = process(full, "devices=4", "--multirun", "seed=0,1,2", "hydra.sweep.dir=sweep", JAX_NUM_CPU_DEVICES="4")

    assert "4 devices" in result.err
    for run, alone in zip(find_runs(tmp_path / "sweep"), unbroken, strict=True):
        tiny.assert_close_run(run, alone)


def test_a_sweep_in_two_processes_matches_one_and_both_report_a_divergence(pair, full, unbroken, tmp_path):
    codes, outputs = pair(full, "--multirun", "optim.lr=0.02,1e30", "seed=0,1,2")

    assert codes == [1, 1], outputs
    assert "2 devices in 2 processes" in outputs[0]
    for word in ("Training", "Folder:"):
        assert [word in output for output in outputs] == [True, False]
    for run, alone in zip(find_runs(tmp_path / "outputs")[:3], unbroken, strict=True):
        tiny.assert_close_run(run, alone)


@pytest.mark.parametrize("lost", [0, 1])
def test_a_lost_peer_ends_the_run_with_a_message_and_it_resumes(cli, pair, full, unbroken, tmp_path, lost):
    preludes = [DEATH * (number == lost) for number in range(2)]

    codes, outputs = pair(full, ALWAYS_SAVING, "hydra.run.dir=run", preludes=preludes)

    assert codes[1 - lost] == 1, outputs
    assert "Lost contact with another process" in outputs[1 - lost]
    assert "To continue, run on every host: python -m lenet_jax resume" in outputs[1 - lost]
    if lost == 0:
        assert pair("resume", "run")[0] == [0, 0]
    else:  # The survivor can also go on alone.
        assert cli("resume", "run").code == 0
    assert "Training from step 11" in (tmp_path / "run" / "train.log").read_text()
    tiny.assert_close_run(RunFolder(tmp_path / "run"), unbroken[0])


def test_what_stops_only_the_leader_stops_both_processes(pair, full, tmp_path):
    codes, outputs = pair(full, ALWAYS_SAVING, "hydra.run.dir=run", preludes=[FULL_DISK, ""])

    assert codes == [1, 1], outputs
    assert "No space left on device" in outputs[0]
    assert "Another process could not go on" in outputs[1]
    with locked(tmp_path / "run"):
        codes, outputs = pair("resume", "run")
    assert codes == [2, 2], outputs
