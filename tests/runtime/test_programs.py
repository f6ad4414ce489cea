import os
import re
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest

import lenet_jax
from lenet_jax.runtime import private, programs
from lenet_jax.runtime.cpu_shards import shard_devices


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("LENET_JAX_CACHE", str(tmp_path))
    return tmp_path / "compiled"


@pytest.fixture
def traces(folder):
    """How many times a program that multiplies by `factor` had to be traced. It must also give the right answer."""

    def count(factor=2, size=3, **options):
        traced, x = [], np.arange(size, dtype=np.float32)
        jitted = jax.jit(lambda tree: traced.append(1) or {"y": tree["x"] * factor})
        program = programs.compiled(factor, jitted, ({"x": x},), options, jax.devices()[:1])
        np.testing.assert_array_equal(program({"x": x})["y"], x * factor)
        return len(traced)

    return count


def test_a_stored_program_is_not_traced_again(traces):
    assert [traces(), traces()] == [1, 0]


def test_whatever_could_change_a_program_makes_a_new_one(traces, monkeypatch):
    traces()

    assert traces(factor=3) == traces(size=4) == traces(xla_cpu_enable_fast_min_max=False) == 1
    with jax.default_matmul_precision("highest"):
        assert traces() == 1
    monkeypatch.setenv("JAX_ANYTHING", "1")
    assert traces() == 1
    monkeypatch.setattr(programs, "versions", lambda: {"jax": "another release"})
    assert traces() == 1
    for module, name in ((programs, "cores"), (private, "hardware"), (private, "xla_flags")):
        monkeypatch.setattr(module, name, lambda *_: "another")
        assert [traces(), traces()] == [1, 0], name


def test_an_edit_to_any_package_that_uses_jax_makes_a_new_program(traces, tmp_path, monkeypatch):
    source = shutil.copytree(
        programs.SOURCE, tmp_path / "source", ignore=shutil.ignore_patterns("mnist", "__pycache__")
    )
    monkeypatch.setattr(programs, "SOURCE", source)
    monkeypatch.setattr(lenet_jax, "_IMPORTED_AT", float("inf"))
    using_jax = [
        file for file in source.rglob("*.py") if re.search(r"^\s*(import|from) jax", file.read_text("utf-8"), re.M)
    ]
    one_of_each = {file.parent: file for file in using_jax}
    assert len(one_of_each) > 3
    traces()

    for file in one_of_each.values():
        file.write_bytes(file.read_bytes() + b"# Edited.")
        assert [traces(), traces()] == [1, 0], file


def test_the_real_flags_and_hardware_tell_machines_apart():
    assert b"xla_cpu_disable_loop_unrolling" in private.xla_flags()
    assert private.hardware(shard_devices(1, 1)) != private.hardware(shard_devices(2, 2))


def test_an_option_that_xla_no_longer_knows_is_left_out(traces):
    assert traces(xla_gone=True, xla_cpu_scheduler_type="GONE") == 1


def test_the_cache_is_left_alone_if_the_source_was_edited_after_the_import(traces, monkeypatch):
    monkeypatch.setattr(lenet_jax, "_IMPORTED_AT", Path(programs.__file__).stat().st_mtime - 1)

    assert [traces(), traces()] == [1, 1]


@pytest.mark.parametrize("damage", [lambda data: data[:100], lambda data: b"", lambda data: data[:-9] + bytes(9)])
def test_a_damaged_entry_is_replaced(traces, folder, damage):
    traces()
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))

    assert [traces(), traces()] == [1, 0]


def test_a_cache_that_cannot_be_written_is_done_without(traces, folder):
    folder.write_text("A file is in the way.")

    assert [traces(), traces()] == [1, 1]


def test_the_entry_used_longest_ago_makes_room(traces, folder, monkeypatch):
    traces(2), traces(3)
    for entry in folder.iterdir():
        os.utime(entry, (0, 0))
    traces(2)
    monkeypatch.setattr(programs, "CACHE_BYTES", 2.5 * entry.stat().st_size)

    traces(4)

    assert [traces(2), traces(4), traces(3)] == [0, 0, 1]
