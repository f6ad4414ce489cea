"""The example of `docs/plugins.md`, through the real commands."""

import re
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import lenet_jax
from lenet_jax.results.folder import RunFolder, find_runs
from lenet_jax.runtime import devices
from lenet_jax.training import scheduler
from tests.training import tiny

PAGE = (Path(__file__).parents[2] / "docs/plugins.md").read_text(encoding="utf-8")
EXAMPLE = re.search("```python\n(.*?)```", PAGE, re.DOTALL)[1]
OWN = "model=mine", "model.width=4", "optim=mine", "train.loss=brier", "augment.operations=[{type:noise}]"

pytestmark = pytest.mark.usefixtures("_own_registry")


@pytest.fixture
def option(tmp_path):
    (tmp_path / "mine.py").write_text(EXAMPLE, encoding="utf-8")
    return "--plugin", str(tmp_path / "mine.py")


def test_the_example_is_swept_killed_resumed_and_exported(cli, start, process, plain, option, tmp_path):
    sweep = plain, *OWN, "--multirun", "optim.decay=0.5,0.9", "train.checkpoint_seconds=1e-9", *option
    assert len(EXAMPLE.splitlines()) < 60
    assert cli(*sweep, "hydra.sweep.dir=whole").code == 0
    killed = start(*sweep, "hydra.sweep.dir=broken", KILL_AT_SAVE="5")
    assert killed.wait(300) != 0
    assert [run.read_metrics().status for run in find_runs("broken")] == ["running"] * 2, killed.stdout.read()

    assert cli("resume", "broken", *option).code == 0

    for found, expected in zip(find_runs("broken"), find_runs("whole"), strict=True):
        tiny.assert_same_run(found, expected)
        assert (found.path / "plugins/mine.py").read_text(encoding="utf-8") == EXAMPLE
    assert tiny.weights(found)["Dense_0.bias"].tolist() != tiny.weights("broken/0")["Dense_0.bias"].tolist()
    refused = process("export", "broken/1", "--to", "out")
    assert (refused.code, "the model `mine`" in refused.err, "mine.py" in refused.err) == (2, True, True)
    assert cli("export", "broken/1", "--to", "out", "--plugin", "broken/1/plugins/mine.py").code == 0
    images = np.random.default_rng(0).integers(0, 256, (5, 6, 6, 1), np.uint8)
    graph = onnxruntime.InferenceSession("out/model.onnx")
    (exported,) = graph.run(None, {graph.get_inputs()[0].name: images})
    np.testing.assert_allclose(exported, lenet_jax.load("whole/1").probabilities(images), atol=1e-5)


def test_the_example_trains_alike_in_a_population_and_on_two_devices(cli, start, plain, option, tmp_path, monkeypatch):
    shared = start(plain, *OWN, "devices=2", "hydra.run.dir=shared", *option, JAX_NUM_CPU_DEVICES="2")
    assert cli(plain, *OWN, "hydra.run.dir=alone", *option).code == 0

    def as_on_an_accelerator(jobs, **_):
        return devices.Placement(tuple(devices.available(jobs[0].config)[:1]), size=len(jobs))

    monkeypatch.setattr(scheduler, "place", as_on_an_accelerator)
    assert cli(plain, *OWN, "--multirun", "optim.decay=0.5,0.9", "hydra.sweep.dir=both", *option).code == 0
    assert shared.wait(300) == 0, shared.stdout.read()

    for name in ("both/1", "shared"):
        tiny.assert_close_run(RunFolder(tmp_path / name), RunFolder(tmp_path / "alone"))
