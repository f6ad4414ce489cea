"""The registry: the models, layers, optimizers, losses and augmentations that a config can name. No jax.

A decorator such as `@layer("gate")` registers a Flax module or a function. Its typed fields or arguments become the
keys of a spec, and a field of the type `Layer` holds the spec of whichever layer the config names.
"""

import dataclasses
import importlib
import inspect
import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, TypeVar, cast

from pydantic import Field, GetCoreSchemaHandler, NonNegativeFloat, PositiveFloat, create_model
from pydantic_core import CoreSchema, PydanticCustomError, core_schema

from lenet_jax.config.signature import config_keys
from lenet_jax.config.spec import TRACED, Spec
from lenet_jax.errors import UserError, located, suggest

ActivationName = Literal["none", "relu", "leaky_relu", "elu", "gelu", "silu", "sigmoid", "tanh", "scaled_tanh"]
Code = TypeVar("Code", bound=Callable[..., Any])


class Choice(Spec):
    """The settings of one registered thing. A direct subclass holds the keys that all of one kind share."""

    # Named like this so that no key can collide with them.
    __kind__: ClassVar["Kind"]
    __entry__: ClassVar["Entry"]

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        if Choice not in cls.__bases__:
            return handler(source)
        # A field of this type takes any entry of the kind, even one that is registered later.
        return core_schema.no_info_plain_validator_function(
            lambda data: cls.__kind__.validate(data),
            serialization=core_schema.plain_serializer_function_ser_schema(
                lambda spec, info: cls.__kind__.dump(spec, info.mode), info_arg=True
            ),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Its class is made at run time, so a pickle names its kind instead."""
        return _unpickled, (self.__kind__.base, self.model_dump())


def _unpickled(base: type[Choice], data: dict[str, Any]) -> Choice:
    return cast(type[Choice], base.__kind__.spec_for(data)).model_validate(data)


@dataclasses.dataclass(frozen=True, eq=False)
class Entry:
    """A Flax module or a function, under its name."""

    kind: "Kind"
    name: str
    code: Callable[..., Any]

    @property
    def bundled(self) -> bool:
        return _is_ours(self.code)

    @cached_property
    def keys(self) -> dict[str, tuple[Any, Any]]:
        """The type and the default of each config key that the code takes."""
        with located(f"the {self.kind.noun} `{self.name}`"):
            keys = config_keys(self.code, self.kind.inputs, self.kind.filled)
            if missing := sorted(self.kind.required - keys.keys()):
                raise UserError(f"it needs the argument `{missing[0]}`, as in `{missing[0]}: float = 0.001`.")
            if self.kind.tag in keys:
                raise UserError(f"`{self.kind.tag}` is the key that chooses it. Call your own something else.")
            return keys

    @cached_property
    def arguments(self) -> frozenset[str]:
        return frozenset(inspect.signature(self.code).parameters)

    @cached_property
    def spec(self) -> type[Choice]:
        """The class of its settings: its own keys, and those that its kind shares."""
        fields: dict[str, Any] = {self.kind.tag: (Literal[self.name], self.name), **self.keys}
        for name in self.kind.required:
            shared, default = self.kind.base.model_fields[name], self.keys[name][1]
            fields[name] = (
                Annotated[(shared.annotation, *shared.metadata)],
                shared.default if default is ... else default,
            )
        spec = create_model(self.name, __base__=self.kind.base, __doc__=self.code.__doc__, **fields)
        spec.__entry__ = self
        return spec


class Kind:
    """All the entries of one kind, by name. Called with a name, it gives the decorator that registers one."""

    def __init__(
        self,
        noun: str,
        base: type[Choice],
        bundled: tuple[str, ...] = (),
        inputs: int = 0,
        filled: tuple[str, ...] = (),
        required: tuple[str, ...] = (),
    ) -> None:
        """`bundled` names the modules that register ours, which are imported on first use.

        The first `inputs` arguments of a function, and any that `filled` names, are no config keys. The code must take
        the shared keys in `required`, which keep the type that `base` gives them.
        """
        self.noun, self.base, self.inputs, self.filled, self.required = noun, base, inputs, filled, set(required)
        self.tag = "type" if "type" in base.model_fields else "name"
        self._bundled = bundled
        self._entries: dict[str, Entry] = {}
        base.__kind__ = self

    def __call__(self, name: str) -> Callable[[Code], Code]:
        if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z_][\w-]*", name):
            raise UserError(
                f'`@lenet_jax.{self.noun}` needs a name of letters, digits, `_` and `-`: @lenet_jax.{self.noun}("mine")'
            )

        def register(code: Code) -> Code:
            # Stored runs that use the bundled one would come to mean something else.
            if not _is_ours(code) and name in self.entries and self.entries[name].bundled:
                raise UserError(f"`{name}` is a bundled {self.noun}. Give yours another name.")
            self._entries[name] = Entry(self, name, code)
            return code

        return register

    @property
    def entries(self) -> dict[str, Entry]:
        """Ours and the user's, by name. This may import jax."""
        for module in self._bundled:
            importlib.import_module(module)
        return self._entries

    @property
    def plugins(self) -> dict[str, Entry]:
        """The user's alone. This imports nothing."""
        return {name: entry for name, entry in self._entries.items() if not entry.bundled}

    def renew(self) -> None:
        """Give the user's entries new specs, so that nothing is reused that was traced with an earlier one.

        In a notebook, a function may mean something else by now: it may read a global that has changed.
        """
        self._entries |= {name: dataclasses.replace(entry) for name, entry in self.plugins.items()}

    def names(self) -> list[str]:
        return list(self.entries)

    def specs(self) -> list[type[Choice]]:
        return [entry.spec for entry in self.entries.values()]

    def defaults(self, name: str) -> dict[str, Any]:
        """What a YAML file for this entry would hold: its name, and every key that has a default."""
        fields = self.entries[name].spec.model_fields
        values = {key: field.get_default() for key, field in fields.items() if not field.is_required()}
        return self.entries[name].spec.model_construct(**values).model_dump(mode="json", warnings=False)

    def spec_for(self, data: Any) -> type[Choice] | None:
        """The spec that plain data claims to be, if there is one."""
        name = data.get(self.tag) if isinstance(data, dict) else None
        return self.entries[name].spec if isinstance(name, str) and name in self.entries else None

    def validate(self, data: Any) -> Choice:
        """The checked settings that plain data describes."""
        if isinstance(data, self.base):
            return data
        if spec := self.spec_for(data):
            return spec.model_validate(data)
        found = data.get(self.tag) if isinstance(data, dict) else data
        facts = {"message": self.unknown(found), "noun": self.noun, "name": found if isinstance(found, str) else ""}
        raise PydanticCustomError("unknown_entry", "{message}", facts)

    def unknown(self, name: object) -> str:
        """The message for a name that nothing has."""
        return f"unknown {self.noun} `{name}`. {suggest(name, self.names())} Your own needs `--plugin FILE.py`."

    def dump(self, spec: Choice, mode: str) -> Any:
        """The plain data that `validate` would turn back into this spec."""
        return spec.model_dump(mode=mode, warnings=False)


class ModelKind(Kind):
    """A model may also be a list of layers, under any name."""

    def specs(self) -> list[type[Choice]]:
        return [LayerList, *super().specs()]

    def spec_for(self, data: Any) -> type[Choice] | None:
        if not isinstance(data, dict):
            return None
        spec = super().spec_for(data)
        if spec and ("layers" not in data or "layers" in spec.model_fields):
            return spec
        lists = (value for value in data.values() if isinstance(value, list | tuple) and value)
        misspelt = any(isinstance(items[0], dict) for items in lists)
        return LayerList if "layers" in data or "name" not in data or misspelt else None


class LossKind(Kind):
    """A loss may be given by its name alone, and one that has no keys is always held so."""

    def spec_for(self, data: Any) -> type[Choice] | None:
        return super().spec_for({"name": data} if isinstance(data, str) else data)

    def settings(self, data: Any) -> Choice:
        """A loss's spec, even if it has no keys."""
        return super().validate({"name": data} if isinstance(data, str) else data)

    def validate(self, data: Any) -> Any:
        spec = self.settings(data)
        return spec if spec.__entry__.keys else spec.__entry__.name

    def dump(self, spec: Choice | str, mode: str) -> Any:
        return spec if isinstance(spec, str) else super().dump(spec, mode)


def _is_ours(code: Callable[..., Any]) -> bool:
    return getattr(code, "__module__", "").startswith("lenet_jax.")


def entry_of(spec: Choice) -> Entry:
    return spec.__entry__


def call(spec: Choice, *inputs: Any, **filled: Any) -> Any:
    """Call a spec's function, or make its Flax module, with the spec's values and whichever of `filled` it takes."""
    entry = spec.__entry__
    given = {key: value for key, value in filled.items() if key in entry.arguments}
    return entry.code(*inputs, **{key: getattr(spec, key) for key in entry.keys} | given)


def plugins_in(value: object) -> Iterator[Entry]:
    """The user's own entries that a spec names, or any spec within a tuple or a dataclass."""
    if (entry := getattr(value, "__entry__", None)) and not entry.bundled:
        yield entry
    if isinstance(value, Spec):
        value = tuple(item for _, item in value)
    elif dataclasses.is_dataclass(value):
        value = tuple(getattr(value, field.name) for field in dataclasses.fields(value))
    if isinstance(value, tuple):
        for item in value:
            yield from plugins_in(item)


class Model(Choice):
    """`model=mine`."""

    name: str


class Layer(Choice):
    """`{type: mine}` in a list of layers. `activation` is applied to its output."""

    type: str
    activation: ActivationName = "none"


class LayerList(Model):
    """A model that is a list of layers. Its name is only a label."""

    layers: Annotated[tuple[Layer, ...], Field(min_length=1)]


class Optimizer(Choice):
    """The gradient is clipped to the norm `clip`, then `l2` is added. `weight_decay` is decoupled from the rule."""

    name: str
    lr: Annotated[PositiveFloat, TRACED] = 0.001
    l2: Annotated[NonNegativeFloat, TRACED] = 0.0
    weight_decay: Annotated[NonNegativeFloat, TRACED] = 0.0
    clip: Annotated[PositiveFloat | None, TRACED] = None


class Loss(Choice):
    """`train.loss=mine`."""

    name: str


class Augmentation(Choice):
    """`{type: mine}` in a list of operations."""

    type: str


model = ModelKind("model", Model, ("lenet_jax.models.pretrained.model",), filled=("classes",))
layer = Kind("layer", Layer, ("lenet_jax.models.layers",), filled=("classes",))
optimizer = Kind(
    "optimizer", Optimizer, ("lenet_jax.training.optimizers",), filled=("kernels", "precision"), required=("lr",)
)
loss = LossKind("loss", Loss, ("lenet_jax.training.losses",), inputs=2)
augmentation = Kind("augmentation", Augmentation, ("lenet_jax.training.augmentations",), inputs=2)
KINDS = model, layer, optimizer, loss, augmentation
