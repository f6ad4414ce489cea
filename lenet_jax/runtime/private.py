"""Every call into jax that is not public. Each gives None where a newer jax lacks it, and the run goes on without."""

import functools
import pickle
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar

import jax

P = ParamSpec("P")
T = TypeVar("T")


def _or_none(function: Callable[P, T]) -> Callable[P, T | None]:
    @functools.wraps(function)
    def tried(*arguments: P.args, **options: P.kwargs) -> T | None:
        try:
            return function(*arguments, **options)
        except (ImportError, AttributeError, TypeError):  # It has moved, is gone, or takes other arguments.
            return None

    return tried


@_or_none
def cpu_devices(count: int) -> tuple[Any, ...]:
    """CPU devices apart from jax's own. They compute in the thread that calls them."""
    from jaxlib import xla_client

    client: Any = xla_client.make_cpu_client(asynchronous=False, num_devices=count)
    return tuple(client.devices())


@_or_none
def xla_flags() -> bytes:
    """XLA's flags. It reads `XLA_FLAGS` only once: now, if it has not yet."""
    from jaxlib import xla_client

    defaults = xla_client.CompileOptions()
    _ = defaults.executable_build_options.debug_options  # Asking for them fills them in.
    return defaults.SerializeAsString()


@_or_none
def hardware(devices: Sequence[Any]) -> object:
    """A CPU's topology includes its instruction sets, which differ between the nodes that share a home folder."""
    from jaxlib import xla_client

    topology = xla_client.get_topology_for_devices(list(devices)).fingerprint()
    return topology, devices[0].client.platform_version, [(device.id, device.device_kind) for device in devices]


@_or_none
def serialized(executable: jax.stages.Compiled) -> bytes:
    from jax.experimental.serialize_executable import serialize

    return pickle.dumps(serialize(executable))


@_or_none
def deserialized(content: bytes, devices: Sequence[Any]) -> jax.stages.Compiled:
    from jax.experimental.serialize_executable import deserialize_and_load

    code, inputs, outputs = pickle.loads(content)
    return deserialize_and_load(code, inputs, outputs, devices[0].client, devices)
