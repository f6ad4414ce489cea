"""Telling XLA where its loops should end.

On a CPU, a loop that is fused across a reshape or a transposition works out each index by division, and is no longer
vectorised. A value with several users is computed again for each. Both cost more than writing the value out once.
"""

import jax
from jax import lax

barrier = lax.optimization_barrier


def recast(x: jax.Array, *shape: int) -> jax.Array:
    """A reshape that no loop crosses, forward or back. It copies nothing."""
    return barrier(barrier(x).reshape(shape))
