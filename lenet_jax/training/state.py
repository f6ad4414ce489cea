"""All that training changes, and its form in a checkpoint."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import numpy as np

from lenet_jax.config.spec import traced_values, with_traced
from lenet_jax.errors import UserError
from lenet_jax.training.job import Recipe
from lenet_jax.training.update import Arrays, initial_state

Variables = dict[str, Arrays]
# What a checkpoint holds beside the optimizer's arrays, which have no prefix unless they would be taken for these.
SECTIONS = "variables", "average", "best", "recent", "optimizer"


class State(NamedTuple):
    variables: Variables
    optimizer: Any  # Named arrays, or None until the run is on its device.
    average: Variables | None

    @property
    def model(self) -> Variables:
        """The variables to validate and to keep."""
        return self.variables if self.average is None else self.average


def fresh_state(recipe: Recipe, weights: Mapping[str, np.ndarray]) -> State:
    variables = recipe.architecture.variables(weights)
    return State(variables, None, None if recipe.average is None else variables)


def start_optimizer(static_recipe: Recipe, values: jax.Array, params: Arrays) -> Arrays:
    """The optimizer's first state, for a run whose traced numbers are `values`."""
    return initial_state(with_traced(static_recipe, values), params)


@functools.lru_cache(maxsize=16)
def state_shapes(static_recipe: Recipe) -> State:
    """The shapes and types of a state."""
    weights = static_recipe.architecture.weights
    shapes: Any = {name: jax.ShapeDtypeStruct(weight.shape, np.float32) for name, weight in weights.items()}
    state = fresh_state(static_recipe, shapes)
    values = np.array(traced_values(static_recipe), np.float32)
    optimizer = jax.eval_shape(functools.partial(start_optimizer, static_recipe), values, state.variables["params"])
    return state._replace(optimizer=optimizer)


def to_arrays(state: State) -> dict[str, np.ndarray]:
    """Arrays named like `variables/params/0.kernel`, `trace/0.kernel` and `count`."""
    return {_name(path): leaf for path, leaf in jax.tree.leaves_with_path(state)}


def from_arrays(static_recipe: Recipe, arrays: Mapping[str, np.ndarray]) -> State:
    def stored(path: tuple[Any, ...], leaf: jax.ShapeDtypeStruct) -> np.ndarray:
        array = arrays.get(_name(path))
        if array is None or array.size != leaf.size or array.dtype != leaf.dtype:
            raise UserError(
                f"the checkpoint has no `{_name(path)}` that fits config.yaml. Was the config or a plug-in edited?"
            )
        return array.reshape(leaf.shape)

    return jax.tree.map_with_path(stored, state_shapes(static_recipe))


def _name(path: tuple[Any, ...]) -> str:
    name = jax.tree_util.keystr(path, simple=True, separator="/")
    short = name.removeprefix("optimizer/")
    return name if short.partition("/")[0] in SECTIONS else short
