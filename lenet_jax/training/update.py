"""How any optimizer changes the weights: what surrounds its rule, and its state as named arrays."""

from collections import Counter
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax.tree_util import DictKey, GetAttrKey

from lenet_jax.config import registry
from lenet_jax.errors import UserError
from lenet_jax.training.job import Recipe
from lenet_jax.training.pretrained import backbone_rate, head_penalty

Arrays = dict[str, Any]


def initial_state(recipe: Recipe, params: Arrays) -> Arrays:
    """The optimizer's state before the first step."""
    return _named(_transformation(recipe, recipe.optim.lr).init(params))


def updated(
    recipe: Recipe, rate: jax.Array, loss: jax.Array, grads: Arrays, state: Arrays, params: Arrays
) -> tuple[Arrays, Arrays]:
    """The weights and the optimizer's state after one step at this rate."""
    transformation = _transformation(recipe, rate)
    updates, new = transformation.update(grads, _nested(state, transformation.init(params)), params, value=loss)
    shapes = jax.tree.map(jnp.shape, state)
    if (found := jax.tree.map(jnp.shape, _named(new))) != shapes:
        raise UserError(f"the optimizer `{recipe.optim.name}` changes the shapes of its state: {shapes} to {found}.")
    return optax.apply_updates(params, updates), optax.tree.cast_like(_named(new), state)


def _transformation(recipe: Recipe, rate: Any) -> optax.GradientTransformationExtraArgs:
    """Clip, add `l2`, apply the rule, then shrink the kernels by `rate * weight_decay`."""
    optim, weights = recipe.optim, recipe.architecture.weights
    kernels = {name: weight.role == "kernel" for name, weight in weights.items() if weight.parameters}
    rule = registry.call(optim, lr=rate, kernels=kernels, precision=recipe.precision)
    if not isinstance(rule, optax.GradientTransformation):
        raise UserError(
            f"the optimizer `{optim.name}` gives a {type(rule).__name__}. "
            "Return an Optax transformation, as in `return optax.adam(lr)`."
        )
    own = registry.entry_of(optim).keys  # A rule that takes one of these keys applies it itself.
    return optax.chain(
        optax.identity() if "clip" in own or optim.clip is None else _clip(optim.clip),
        optax.identity() if "l2" in own else optax.add_decayed_weights(optim.l2, kernels),
        head_penalty(recipe),
        rule,
        optax.identity() if "weight_decay" in own else optax.add_decayed_weights(-rate * optim.weight_decay, kernels),
        backbone_rate(recipe),
    )


def _clip(limit: float) -> optax.GradientTransformation:
    """`optax.clip_by_global_norm`, with one product for each weight in place of a division and a choice."""

    def clipped(grads: optax.Updates, _: optax.Params | None) -> optax.Updates:
        return optax.tree.scale(limit / jnp.maximum(optax.tree.norm(grads), limit), grads)

    return optax.stateless(clipped)


def _named(state: optax.OptState) -> Arrays:
    """A state's arrays, by names such as `trace/0.kernel` and `count`. A random key becomes its bits."""
    leaves = (jax.random.key_data(leaf) if _is_key(leaf) else jnp.asarray(leaf) for leaf in jax.tree.leaves(state))
    return dict(zip(_names(state), leaves, strict=True))


def _nested(arrays: Arrays, fresh: optax.OptState) -> optax.OptState:
    """Named arrays in the structure of a `fresh` state."""

    def chosen(name: str, leaf: Any) -> Any:
        if name.startswith("hyperparams/"):  # `optax.inject_hyperparams` reads this step's rate from here.
            return leaf
        return jax.random.wrap_key_data(arrays[name], impl=jax.random.key_impl(leaf)) if _is_key(leaf) else arrays[name]

    leaves, structure = jax.tree.flatten(fresh)
    return jax.tree.unflatten(structure, map(chosen, _names(fresh), leaves))


def _names(state: optax.OptState) -> list[str]:
    """Each runs from the last field on, so that it does not depend on how Optax nests a chain. A repeat gains `#2`."""
    names, seen = [], Counter[str]()
    for path, _ in jax.tree.leaves_with_path(state):
        start = max((index for index, key in enumerate(path) if isinstance(key, GetAttrKey)), default=0)
        name = jax.tree_util.keystr(
            tuple(key for key in path[start:] if isinstance(key, GetAttrKey | DictKey)), simple=True, separator="/"
        )
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
    return names


def _is_key(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array) and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)
