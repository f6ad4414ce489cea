"""`train.mlflow`, against servers that these tests start on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import pytest

from lenet_jax.results.folder import RunFolder, find_runs
from lenet_jax.runner import tracking

TINY = (
    *("model=mlp100", "data.size=14", "data.limit_train=300", "data.limit_test=100", "data.validation=100"),
    *("train.epochs=3", "train.log_every=4", "train.mlflow=true"),
)


@pytest.fixture(autouse=True)
def _own_settings(monkeypatch):
    """Nothing of the user's MLflow settings applies, and nothing is reported to MLflow's makers."""
    for name in [name for name in os.environ if name.startswith("MLFLOW_")]:
        monkeypatch.delenv(name)
    for name, value in (tracking.NO_TELEMETRY | {"MLFLOW_MODEL_CATALOG_URI": "", "no_proxy": "127.0.0.1"}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(tracking, "SECONDS_TO_FINISH", 200)  # The machine may be busy.


@pytest.fixture
def listener(monkeypatch):
    """A port on loopback to which MLflow's settings point. It refuses connections until it is told to listen."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{held.getsockname()[1]}")
        yield held


@pytest.fixture
def start_server(listener, tmp_path_factory):
    """Starts a real tracking server on the listener's port, and gives a client of it."""
    servers = []

    def start():
        from mlflow import MlflowClient

        port, address = listener.getsockname()[1], os.environ["MLFLOW_TRACKING_URI"]
        listener.close()
        words = f"-m mlflow server --host 127.0.0.1 --port {port} --workers 1 --backend-store-uri sqlite:///mlflow.db"
        server = subprocess.Popen(
            [sys.executable, *words.split()],
            cwd=tmp_path_factory.mktemp("server"),
            env={**os.environ, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
            start_new_session=True,
        )
        servers.append(server)
        for _ in range(1500):
            assert server.poll() is None
            try:
                urllib.request.urlopen(f"{address}/health", timeout=30).close()
            except OSError:
                time.sleep(0.2)
            else:
                return MlflowClient(address)
        pytest.fail("the server did not start")

    yield start
    for server in servers:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def assert_same_numbers(client, logged, folder):
    metrics = folder.read_metrics()
    assert logged.info.status == "FINISHED"
    assert float(logged.data.params["optim.lr"]) == folder.read_config().optim.lr
    assert logged.data.params["model.layers.0.features"] == "100"
    for split in ("validation", "test"):
        for score in ("accuracy", "f1", "loss"):
            assert logged.data.metrics[f"{split}_{score}"] == getattr(getattr(metrics, split), score)
    for key, rows in {"epoch/validation_accuracy": folder.read_history(), "step/loss": folder.read_steps()}.items():
        points = sorted((point.step, point.value) for point in client.get_metric_history(logged.info.run_id, key))
        assert len(rows) > 2
        assert points == [(row["step"], row[key.split("/")[1]]) for row in rows]


@pytest.mark.skipif(os.name == "nt", reason="the server is stopped by its process group")
def test_a_server_that_is_down_costs_a_note_and_one_that_is_up_holds_the_same_numbers(
    cli, tmp_path, start_server, monkeypatch
):
    done = cli(*TINY, "run.name=first", "run.notes=A note", "hydra.run.dir=single")
    assert (done.code, "MLflow does not have all the results" in done.err) == (0, True)
    client = start_server()

    for _ in range(2):  # The second time must add nothing.
        assert "Logged to MLflow" in cli("resume", "single").err
    (single,) = client.search_runs(["0"])
    assert (single.info.run_name, single.data.tags["mlflow.note.content"]) == ("first", "A note")
    assert_same_numbers(client, single, RunFolder(tmp_path / "single"))
    page = client.download_artifacts(single.info.run_id, "report.html", str(tmp_path))
    assert Path(page).read_bytes() == (tmp_path / "single/report.html").read_bytes()

    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "rates")
    assert cli("-m", *TINY, "optim.lr=0.01,0.1", "hydra.sweep.dir=sweep").code == 0
    found = client.search_runs([client.get_experiment_by_name("rates").experiment_id])
    parent, *jobs = sorted(found, key=lambda run: run.info.run_name)
    assert (parent.info.run_name, parent.info.status) == ("sweep", "FINISHED")
    assert [file.path for file in client.list_artifacts(parent.info.run_id)] == ["report.html"]
    for job, folder in zip(jobs, find_runs(tmp_path / "sweep"), strict=True):
        assert job.data.tags["mlflow.parentRunId"] == parent.info.run_id
        assert_same_numbers(client, job, folder)


def test_a_server_that_never_answers_costs_a_note(cli, tmp_path, listener, monkeypatch):
    listener.listen()
    monkeypatch.setattr(tracking, "SECONDS_TO_FINISH", 0)

    done = cli(*TINY, "hydra.run.dir=run")

    assert (done.code, "did not answer in time" in done.err) == (0, True)
    assert (tmp_path / "run/report.html").exists()


def test_without_the_extra_no_run_begins(cli, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "mlflow", None)

    done = cli(*TINY)

    assert (done.code, ".[mlflow]" in done.err) == (2, True)
    assert not (tmp_path / "outputs").exists()
