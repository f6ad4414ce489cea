"""Running a model for its logits and its features: what its last layer is given."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax.linen.module import InterceptorContext

from lenet_jax.kernels.accelerate import accelerated
from lenet_jax.kernels.planning import Target
from lenet_jax.models.architecture import Architecture, Variables
from lenet_jax.models.sequential import mode_arguments

KEPT = "last_layer"  # A Flax collection.


def logits_and_features(
    architecture: Architecture, variables: Variables, images: jax.Array, target: Target
) -> tuple[jax.Array, jax.Array]:
    """float32 [batch, classes] and [batch, features]. With no hidden layer, the logits are the features too."""
    module, nested = architecture.module, architecture.flax_variables({**variables["params"], **variables["buffers"]})
    inner = (layer for layer in architecture.layers if layer.name)
    with_kernels = [layer.name for layer in inner if any(len(w.shape) > 1 for w in layer.weights.values())]

    def keep(call: Callable[..., Any], args: Any, kwargs: Any, context: InterceptorContext) -> Any:
        layer: Any = context.module
        if context.method_name == "__call__" and layer.scope and args and [".".join(layer.path)] == with_kernels[-1:]:
            if hasattr(layer, "standardised"):  # The head of a pretrained model.
                layer.sow(KEPT, "input", layer.standardised(args[0]))
            elif len(with_kernels) > 1:  # Otherwise it is given the pixels.
                layer.sow(KEPT, "input", args[0])
        return call(*args, **kwargs)

    def plain(images: jax.Array) -> tuple[jax.Array, jax.Array]:
        with nn.intercept_methods(keep):
            logits, kept = module.apply(nested, images, mutable=[KEPT], **mode_arguments(module, False))
        found = [x for x in jax.tree.leaves(kept) if jnp.shape(x)[:1] == (len(images),)] or [logits]
        return jnp.asarray(logits, jnp.float32), jnp.asarray(found[-1], jnp.float32).reshape(len(images), -1)

    return accelerated(plain, target)(images)
