"""Trying a job's plug-ins on shapes alone, so that a mistake in one is found before any job trains."""

import functools

import jax
import jax.numpy as jnp

from lenet_jax.config.spec import traced_values, with_traced
from lenet_jax.runtime.plugins import before_jax_starts
from lenet_jax.training.augment import augmented
from lenet_jax.training.job import Job, Recipe
from lenet_jax.training.state import state_shapes
from lenet_jax.training.step import image_losses
from lenet_jax.training.update import updated


def check_plugins(job: Job) -> None:
    """Raise whatever the job's own augmentations, loss or optimizer would. Its model has been tried already."""
    if job.plugins:
        with before_jax_starts():
            _trace(job.static_recipe)


@functools.lru_cache(maxsize=16)
def _trace(static_recipe: Recipe) -> None:
    def step(values: jax.Array, params: dict[str, jax.Array], optimizer: dict[str, jax.Array]) -> None:
        recipe, count = with_traced(static_recipe, values), static_recipe.batch_size
        augmented(recipe.operations, jnp.zeros((count, *recipe.image), jnp.uint8), jnp.zeros(count, jnp.uint32))
        logits = jnp.zeros((count, recipe.classes))
        loss = image_losses(recipe.loss, logits, logits).mean()
        updated(recipe, loss, loss, params, optimizer, params)

    state = state_shapes(static_recipe)
    values = jax.ShapeDtypeStruct((len(traced_values(static_recipe)),), jnp.float32)
    jax.eval_shape(step, values, state.variables["params"], state.optimizer)
