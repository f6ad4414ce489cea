"""A traced jax function as a flat list of operations, for the code that measures, speeds up or exports a model."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np
from jax.extend.core import JaxprEqn, Literal

Function = TypeVar("Function", bound=Callable[..., Any])

MARK = "lenet_jax_"
ANY_BATCH = 10_007
"""A batch to trace with. It is a large prime, so an axis that grows with the batch is known by its length."""


def marked(name: str) -> Callable[[Function], Any]:
    """Have a function of arrays appear in a trace as one operation of this name, for which a kernel can stand in."""

    def mark(function: Function) -> Any:
        def named(*arrays: Any) -> Any:
            return function(*arrays)

        named.__name__ = MARK + name
        return jax.jit(named)

    return mark


def mark_of(equation: JaxprEqn) -> str | None:
    name = str(equation.params.get("name")) if equation.primitive.name == "jit" else ""
    return name.removeprefix(MARK) if name.startswith(MARK) else None


def grows_with_batch(*lengths: int) -> bool:
    """Whether any of these lengths, from a trace with `ANY_BATCH` images, depends on their number."""
    return any(length and length % ANY_BATCH == 0 for length in lengths)


def per_image(shape: Sequence[int]) -> int:
    """How many values of an array in such a trace belong to one image."""
    return math.prod(shape) // ANY_BATCH if grows_with_batch(*shape) else 0


@dataclass(eq=False)
class Value:
    """An array in a graph."""

    aval: Any
    constant: Any = None  # What it holds, if no operation makes it and it is no input.
    literal: bool = False  # Whether that is a number written in the code.
    returned: bool = False
    users: list["Operation"] = field(default_factory=list, repr=False)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.aval.shape

    @property
    def dtype(self) -> Any:
        return self.aval.dtype


@dataclass(eq=False)
class Operation:
    """One of jax's primitives, such as `conv_general_dilated`, or a whole function that was known by its name."""

    name: str
    inputs: list[Value]
    outputs: list[Value]
    equation: JaxprEqn

    @property
    def params(self) -> dict[str, Any]:
        return self.equation.params

    def run(self, *arrays: Any) -> list[Any]:
        """The operation as it was traced, on these inputs."""
        primitive = self.equation.primitive
        with self.equation.ctx.manager:
            result = primitive.bind(*arrays, **primitive.get_bind_params(self.params))
        return list(result) if primitive.multiple_results else [result]


class Graph(NamedTuple):
    inputs: list[Value]
    operations: list[Operation]
    outputs: list[Value]


def body_of(equation: JaxprEqn) -> Any:
    """The jaxpr that an equation calls, or None."""
    return equation.params.get("jaxpr", equation.params.get("call_jaxpr"))


def flattened(jaxpr: Any, known: Callable[[JaxprEqn], str | None] = mark_of, opened: Sequence[str] = ("jit",)) -> Graph:
    """A jaxpr's graph. Calls of the `opened` kinds give way to their contents, unless `known` has a name for them."""
    operations: list[Operation] = []

    def add(closed: Any, inputs: list[Value]) -> list[Value]:
        jaxpr = getattr(closed, "jaxpr", closed)
        constants = zip(jaxpr.constvars, getattr(closed, "consts", ()), strict=True)
        values = {variable: Value(variable.aval, constant) for variable, constant in constants}
        values.update(zip(jaxpr.invars, inputs, strict=True))

        def read(atom: Any) -> Value:
            return Value(atom.aval, atom.val, not np.shape(atom.val)) if isinstance(atom, Literal) else values[atom]

        for equation in jaxpr.eqns:
            operands, name = list(map(read, equation.invars)), known(equation)
            if name is None and equation.primitive.name in opened:
                results = add(body_of(equation), operands)
            else:
                results = [Value(variable.aval) for variable in equation.outvars]
                operations.append(Operation(name or equation.primitive.name, operands, results, equation))
                for operand in operands:
                    operand.users.append(operations[-1])
            values.update(zip(equation.outvars, results, strict=True))
        return list(map(read, jaxpr.outvars))

    inputs = [Value(variable.aval) for variable in getattr(jaxpr, "jaxpr", jaxpr).invars]
    outputs = add(jaxpr, inputs)
    for output in outputs:
        output.returned = True
    return Graph(inputs, operations, outputs)


def every_operation(graph: Graph, repeats: int = 1) -> Iterator[tuple[Operation, int]]:
    """Each operation and how often it runs, also of those inside loops and other calls."""
    for operation in graph.operations:
        yield operation, repeats
        if (body := body_of(operation.equation)) is not None and mark_of(operation.equation) is None:
            yield from every_operation(flattened(body), repeats * operation.params.get("length", 1))


def scan_parts(operation: Operation, body: Graph) -> tuple[int, int]:
    """Where the inputs of a `scan` divide into constants, the carry, and the arrays that it steps through."""
    whole = sum(outer.shape == inner.shape for outer, inner in zip(operation.inputs, body.inputs, strict=True))
    carried = sum(outer.shape == inner.shape for outer, inner in zip(operation.outputs, body.outputs, strict=True))
    return whole - carried, whole
