"""Compiling once for all runs on a machine.

jax's own cache is keyed by the traced program, and tracing takes longer than loading. This one is keyed by what the
trace depends on: the caller's description, the source code, the libraries, their settings and the hardware.
"""

import hashlib
import os
import pickle
import threading
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import jax
from jax.experimental.serialize_executable import deserialize_and_load, serialize
from jaxlib import xla_client

import lenet_jax
from lenet_jax.files import cache_folder, write_whole
from lenet_jax.runtime.machine import cores, versions

CACHE_BYTES = 2**31
TRACED_PACKAGES = ("config", "kernels", "models", "training")
SETTINGS = ("jax_default_matmul_precision", "jax_enable_x64")
VARIABLE_PREFIXES = ("JAX_", "XLA_", "LIBTPU_")
_tracing = threading.Lock()


def compiled(
    description: object,
    jitted: Any,
    arguments: tuple[Any, ...],
    options: dict[str, Any],
    devices: Sequence[Any],
) -> jax.stages.Compiled:
    """A jitted function, compiled for arguments like these. The `repr` of `description` must tell all about it."""
    settings, source = jax.config.values, _source()
    users_choice = settings["jax_compilation_cache_dir"] or not settings["jax_enable_compilation_cache"]
    if users_choice or source is None or jax.process_count() > 1:  # Processes that compile together must all do so.
        return _compiled(jitted, arguments, options)
    leaves, structure = jax.tree.flatten(arguments)
    facts = (
        (jitted.__name__, description, options, structure, [(leaf.shape, leaf.dtype) for leaf in leaves]),
        (source, versions(), [settings[name] for name in SETTINGS], _flags(), _hardware(devices)),
        sorted(item for item in os.environ.copy().items() if item[0].startswith(VARIABLE_PREFIXES)),
    )
    path = cache_folder("compiled") / hashlib.sha256(repr(facts).encode()).hexdigest()
    with suppress(OSError, zlib.error, jax.errors.JaxRuntimeError):  # Missing or damaged.
        code, inputs, outputs = pickle.loads(zlib.decompress(path.read_bytes()))
        with suppress(OSError):
            os.utime(path)
        return deserialize_and_load(code, inputs, outputs, devices[0].client, devices)
    executable = _compiled(jitted, arguments, options)
    with suppress(OSError, ValueError, NotImplementedError, jax.errors.JaxRuntimeError):
        if _source() == source:
            _store(path, zlib.compress(pickle.dumps(serialize(executable)), 1))
    return executable


def _compiled(jitted: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> jax.stages.Compiled:
    with _tracing:  # It holds the interpreter, so in turns one program compiles while the next is traced.
        lowered = jitted.lower(*arguments)
    return lowered.compile(options)


def _source() -> str | None:
    """A digest of all code that can be traced. None after an edit, since either version might then be in memory."""
    root = Path(lenet_jax.__file__).parent
    files = sorted(file for package in TRACED_PACKAGES for file in (root / package).rglob("[!.]*.py"))
    digest = hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()
    return digest if files and max(file.stat().st_mtime for file in files) < lenet_jax._IMPORTED_AT else None


def _flags() -> bytes:
    """XLA's flags as it read them. It does so once, which may have been before `settings.configure`."""
    defaults = xla_client.CompileOptions()
    _ = defaults.executable_build_options.debug_options  # Asking for them fills them in.
    return defaults.SerializeAsString()


def _hardware(devices: Sequence[Any]) -> object:
    """A CPU's topology includes its instruction sets, which differ between the nodes that share a home folder."""
    topology = xla_client.get_topology_for_devices(list(devices)).fingerprint()
    return topology, devices[0].client.platform_version, [(d.id, d.device_kind) for d in devices], cores()


def _store(path: Path, content: bytes) -> None:
    """Write an entry, then drop those that were used longest ago until the rest fit."""
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    write_whole(path, content)
    total = 0
    for entry in sorted(os.scandir(path.parent), key=lambda entry: -entry.stat().st_mtime):
        total += entry.stat().st_size
        if total > CACHE_BYTES:
            Path(entry).unlink()
