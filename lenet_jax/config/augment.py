"""The `augment` group: random changes to each training image, drawn anew at every step."""

from typing import Annotated

from pydantic import Field

from lenet_jax.config.registry import Augmentation
from lenet_jax.config.spec import Spec


class AugmentSpec(Spec):
    """A list of operations."""

    name: str
    operations: Annotated[tuple[Augmentation, ...], Field(max_length=100)]
