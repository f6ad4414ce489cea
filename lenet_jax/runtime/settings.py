"""Setting jax and its compiler up."""

import functools
import os
from typing import Any

import jax

EMBEDDED_CONSTANT_BYTES = 2**17


@functools.cache
def configure() -> None:
    """Apply this project's settings, leaving any that the user has made. Call it before jax touches a device."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if "xla_backend_extra_options" not in (flags := os.environ.get("XLA_FLAGS", "")):
        # A CPU's short loops are otherwise unrolled whole, and then never vectorised. No compiler option can say this.
        os.environ["XLA_FLAGS"] = f"--xla_backend_extra_options=xla_cpu_disable_loop_unrolling {flags}".strip()
    # Larger constants become arguments, which are copied to each device at each call.
    if "JAX_EMBEDDED_CONSTANTS_MAX_BYTES" not in os.environ:
        jax.config.update("jax_embedded_constants_max_bytes", EMBEDDED_CONSTANT_BYTES)
    # A chunk of steps then runs in the thread that asks for it, so that threads can train side by side.
    jax.config.update("jax_cpu_enable_async_dispatch", False)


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
