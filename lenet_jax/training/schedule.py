"""Learning-rate schedules, as factors of `optim.lr`. Written out because Optax's cannot take traced lengths."""

import jax
import jax.numpy as jnp

from lenet_jax.config.schedule import Constant, Decay, Schedule, Steps

ONE_CYCLE_START = 1 / 25


def rate_factor(schedule: Schedule, step: jax.Array, steps: jax.Array) -> jax.Array:
    """The factor at a 0-based step of a run of `steps`."""
    match schedule:
        case Constant():
            return jnp.float32(1)
        case Steps():
            factor = jnp.float32(1)
            for start, value in schedule.factors:
                factor = jnp.where(
                    step >= (start if isinstance(start, int) else jnp.round(start * steps)), value, factor
                )
            return factor
        case Decay():
            peak = jnp.round(schedule.warmup * steps)
            # Counted from 1, so that the first step is not wasted on a rate of zero.
            risen = (step + 1) / jnp.maximum(peak, 1)
            left = 1 - (step - peak) / jnp.maximum(steps - peak, 1)
            if schedule.name == "one_cycle":
                risen = ONE_CYCLE_START + (1 - ONE_CYCLE_START) * _eased(risen)
            if schedule.name != "linear":
                left = _eased(left)
            return jnp.where(step < peak, risen, schedule.final + (1 - schedule.final) * left)


def _eased(share: jax.Array) -> jax.Array:
    """Half a cosine, from 0 to 1."""
    return jnp.sin(jnp.pi / 2 * share) ** 2
