"""Safetensors files with a description, a format version and a checksum."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from lenet_jax.files import write_whole
from lenet_jax.results.stored import FORMAT_VERSION, check_version, reading

# One key holds everything: safetensors writes several in random order, and equal runs should give equal files.
KEY = "lenet_jax"


def write_tensors(path: Path, arrays: Mapping[str, np.ndarray], description: Mapping[str, Any]) -> None:
    """Store arrays with a description that JSON can hold."""
    # safetensors would scramble an array that is not C-contiguous.
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    header = json.loads(json.dumps({"format_version": FORMAT_VERSION, **description}))
    header["crc32"] = _checksum(header, arrays)
    write_whole(path, safetensors.numpy.save(arrays, {KEY: json.dumps(header)}))


def read_tensors(path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """The arrays and their description."""
    with reading(path, SafetensorError, AttributeError, limit=None), safe_open(path, "numpy") as file:
        header = json.loads((file.metadata() or {})[KEY])
        check_version(path, header["format_version"])
        names = file.keys()
        arrays = {name: file.get_tensor(name) for name in names}
        if header.pop("crc32") != _checksum(header, arrays):
            raise ValueError("its checksum does not match")
        return arrays, header


def _checksum(header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> int:
    total = zlib.crc32(json.dumps(header, sort_keys=True).encode())
    for name in sorted(arrays):
        total = zlib.crc32(arrays[name].reshape(-1).view(np.uint8).data, total)
    return total
