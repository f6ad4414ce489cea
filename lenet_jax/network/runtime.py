"""Setting jax up, and compiling through the persistent cache."""

import contextlib
import functools
import os
from collections.abc import Callable
from typing import Any

import jax

from lenet_jax.files import cache_folder
from lenet_jax.network.repair import repair_when_unreadable

CACHE_BYTES = 2**31


@functools.cache
def configure() -> None:
    """Apply this project's settings, leaving any that the user has made. Call it before jax touches a device."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if "xla_backend_extra_options" not in (flags := os.environ.get("XLA_FLAGS", "")):
        # A CPU's short loops are otherwise unrolled whole, and then never vectorised. No compiler option can say this.
        os.environ["XLA_FLAGS"] = f"--xla_backend_extra_options=xla_cpu_disable_loop_unrolling {flags}".strip()
    # A chunk of steps then runs in the thread that asks for it, so that threads can train side by side.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    if jax.config.values["jax_compilation_cache_dir"] is not None:
        return
    folder = cache_folder("compiled")
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    if os.access(folder, os.W_OK):
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        jax.config.update("jax_compilation_cache_max_size", CACHE_BYTES)
        repair_when_unreadable(folder)


def compiler_options(
    platform: str, deterministic: bool = False, tuned: bool = False, one_core: bool = False
) -> dict[str, Any]:
    """XLA's options for one of our programs.

    `tuned` has a GPU try many kernels for each product, which takes seconds. `one_core` keeps each of a CPU's loops
    on one core, which changes no result.
    """
    if platform == "cpu":
        # Before version 0.12, this pass drops optimization barriers ahead of the fusion that they are there to stop.
        passes = ["cse_barrier_expander"] + ["cpu-parallel-task-assigner"] * one_core
        return {
            # The default order runs independent loops on different cores, which then trade their caches.
            "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
            "xla_cpu_prefer_vector_width": 512,
            "xla_cpu_enable_fast_min_max": False,  # A maximum that dropped NaN would hide a divergence.
            "xla_disable_hlo_passes": ",".join(passes),
        }
    if platform == "gpu":
        return {
            "xla_gpu_command_buffer_scheduling_mode": "CONCURRENT",
            "xla_gpu_deterministic_ops": deterministic,
            "xla_gpu_enable_triton_gemm": tuned and not deterministic,
        }
    return {}


def compiled(function: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Callable[..., Any]:
    """A jitted function, compiled for arguments like these."""
    return function.lower(*arguments).compile(options)
