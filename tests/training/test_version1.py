"""Runs that release 0.1.0 stopped after 11 of 24 steps, and the models that it made of them unbroken."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

STORED = Path(__file__).with_name("version1")


@pytest.mark.parametrize("name", ["sgd", "nesterov", "lr_in_velocity", "adam", "adamw", "muon"])
def test_a_released_checkpoint_resumes_to_the_released_weights(cli, tmp_path, name):
    shutil.copytree(STORED / name, tmp_path / "run")
    shutil.copy(STORED / "bars.npz", tmp_path)

    result = cli("resume", "run")

    assert result.code == 0, result.err
    assert "Training from step 11 of 24" in (tmp_path / "run/train.log").read_text(encoding="utf-8")
    found = load_file(tmp_path / "run/model.safetensors")
    for key, array in load_file(STORED / f"{name}.safetensors").items():
        np.testing.assert_allclose(found[key], array, atol=1e-4, err_msg=key)
