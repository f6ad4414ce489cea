from collections.abc import Callable, Sequence
from typing import Annotated, Any

import flax.linen as nn
import jax.numpy as jnp
import pytest
from pydantic import ValidationError

import lenet_jax
from lenet_jax.config import registry
from lenet_jax.config.spec import Spec, blanked, traced_values
from lenet_jax.errors import UserError


@pytest.fixture(autouse=True)
def _registered(_own_registry):
    @lenet_jax.layer("gate")
    class Gate(nn.Module):
        ratio: int = 4
        rate: Annotated[float, lenet_jax.TRACED] = 0.5
        sizes: Sequence[int] = (1, 2)
        inner: tuple[registry.Layer, ...] = ()
        function: Callable = nn.relu
        dtype: Any = jnp.float32


class Holder(Spec):
    layers: tuple[registry.Layer, ...]


def test_typed_fields_become_keys_and_make_the_module():
    data = {"layers": [{"type": "gate", "sizes": [3], "inner": [{"type": "gate", "rate": 0.25}]}]}

    holder = Holder.model_validate(data)

    module = registry.call(holder.layers[0])
    assert (module.ratio, module.sizes, module.function) == (4, (3,), nn.relu)
    assert traced_values(holder) == [0.5, 0.25]
    assert hash(blanked(holder)) == hash(blanked(Holder.model_validate(holder.model_dump(mode="json"))))
    assert {"type": "gate", "ratio": 4, "sizes": [1, 2]}.items() <= registry.layer.defaults("gate").items()


@pytest.mark.parametrize(
    ("layer", "place", "words"),
    [
        ({"type": "gat"}, (), "Did you mean `gate`?"),
        ({"type": "gate", "ratio": 0.5}, ("ratio",), "integer"),
        ({"type": "gate", "dtype": "float16"}, ("dtype",), "Extra"),
    ],
)
def test_keys_are_checked(layer, place, words):
    with pytest.raises(ValidationError) as caught:
        Holder.model_validate({"layers": [layer]})

    (error,) = caught.value.errors()
    assert error["loc"] == ("layers", 0, *place)
    assert words in error["msg"]


def test_an_optimizer_has_the_shared_keys_and_a_traced_rate():
    lenet_jax.optimizer("mine")(lambda lr=0.5, decay=0.9: (lr, decay))

    spec = registry.optimizer.validate({"name": "mine", "clip": 2.0})

    assert traced_values(spec) == [0.5, 0.0, 0.0, 2.0]
    assert registry.call(spec, lr=3) == (3, 0.9)


def test_an_argument_needs_a_type_or_a_default():
    lenet_jax.loss("mine")(lambda logits, targets, gamma: None)

    with pytest.raises(UserError, match="the loss `mine`: `gamma` has no type"):
        registry.loss.defaults("mine")


def test_a_decorator_needs_its_name():
    with pytest.raises(UserError, match="needs a name"):
        lenet_jax.loss(lambda logits, targets: None)


def test_types_that_are_written_as_text_count_too():
    @lenet_jax.layer("quoted")
    class Quoted(nn.Module):
        sizes: "Sequence[int] | None" = None

    @lenet_jax.loss("quoted")
    def quoted(logits: "Unknown", targets, gamma: "Annotated[float, lenet_jax.TRACED]" = 1.0):  # noqa: F821
        return logits

    assert registry.layer.validate({"type": "quoted", "sizes": [1]}).sizes == (1,)
    assert traced_values(registry.loss.validate("quoted")) == [1.0]
