"""All that training changes, and its form in a checkpoint."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.tree_util import DictKey, GetAttrKey

from lenet_jax.errors import UserError
from lenet_jax.training.job import Recipe
from lenet_jax.training.optimizer import make_optimizer

Variables = dict[str, dict[str, Any]]


class State(NamedTuple):
    variables: Variables
    optimizer: Any
    average: Variables | None

    @property
    def model(self) -> Variables:
        """The variables to validate and to keep."""
        return self.variables if self.average is None else self.average


@functools.lru_cache(maxsize=16)
def _template(program: Recipe) -> State:
    """The shapes and types of a state."""
    shapes = {name: jax.ShapeDtypeStruct(w.shape, np.float32) for name, w in program.architecture.weights.items()}
    variables = program.architecture.variables(shapes)
    optimizer = jax.eval_shape(make_optimizer(program.optim, 0.0, program.architecture).init, variables["params"])
    return State(variables, optimizer, None if program.average is None else variables)


def fresh_state(program: Recipe, weights: Mapping[str, np.ndarray]) -> State:
    variables = program.architecture.variables(weights)
    optimizer = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), _template(program).optimizer)
    return State(variables, optimizer, None if program.average is None else variables)


def to_arrays(state: State) -> dict[str, np.ndarray]:
    """Arrays named like `variables/params/0.kernel`, `trace/0.kernel` and `count`."""
    return {_name(path): leaf for path, leaf in jax.tree.leaves_with_path(state)}


def from_arrays(program: Recipe, arrays: Mapping[str, np.ndarray]) -> State:
    def stored(path: tuple[Any, ...], leaf: jax.ShapeDtypeStruct) -> np.ndarray:
        array = arrays.get(_name(path))
        if array is None or array.size != leaf.size or array.dtype != leaf.dtype:
            raise UserError(f"the checkpoint has no `{_name(path)}` that fits config.yaml. Was the config edited?")
        return array.reshape(leaf.shape)

    return jax.tree.map_with_path(stored, _template(program))


def _name(path: tuple[Any, ...]) -> str:
    # From the last field on, so that the name does not depend on how Optax nests a chain.
    field = max(index for index, key in enumerate(path) if isinstance(key, GetAttrKey))
    return "/".join([path[field].name, *(key.key for key in path[field:] if isinstance(key, DictKey))])
