"""The sums of batch norm, and dropout, on feature maps in any order."""

import jax
import jax.numpy as jnp

from lenet_jax import noise
from lenet_jax.kernels.feature_maps import FeatureMaps
from lenet_jax.kernels.fusion import barrier


def channel_sums(maps: FeatureMaps, present: jax.Array | None = None) -> jax.Array:
    """Each channel's sum and sum of squares, over the images that are `present`."""
    x, places = maps.array.astype(jnp.float32), maps.axes(maps.order.replace("C", ""))
    if present is not None:
        x = x * maps.along("N", present)
    return jnp.stack([x.sum(places), (x * x).sum(places)])


def dropout(maps: FeatureMaps, rate: jax.Array, keys: jax.Array) -> FeatureMaps:
    """The mask depends on each image's key and each value's place, and not on the order of the axes."""
    row, column, channel = (maps.along(name, jnp.arange(maps.size(name))) for name in "HWC")
    place = (row * maps.size("W") + column) * maps.size("C") + channel
    kept = barrier(noise.uniform(maps.along("N", barrier(keys)), place) >= rate)
    return maps.holding(jnp.where(kept, maps.array * (1 / (1 - rate)), 0).astype(maps.array.dtype))
