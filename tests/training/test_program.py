import os
import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("word", "advice"),
    [("predcit", "Did you mean `predict`?"), ("Resume", "Did you mean `resume`?"), ("train", "Leave it out")],
)
def test_a_misspelt_command_gets_the_nearest_one(cli, word, advice):
    result = cli(word, "outputs")

    assert result.code == 2
    assert advice in result.err


@pytest.mark.parametrize("arguments", [["--help"], ["compare", "--json"], ["compare"]], ids=" ".join)
def test_a_closed_pipe_is_silent(unbroken, arguments):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "lenet_jax", *arguments, *[unbroken[0].path.parent] * ("compare" in arguments)]

    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, timeout=120)

    os.close(writer)
    assert (done.returncode, done.stderr) == (int("--json" in arguments), b"")
