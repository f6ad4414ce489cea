"""jax's primitives as ONNX operators. The trace has `ANY_BATCH` images, and the graph takes any number."""

import math
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
import onnx
from onnx import helper, numpy_helper

from lenet_jax.errors import UserError
from lenet_jax.kernels.graph import ANY_BATCH, Operation, Value, body_of, flattened, grows_with_batch, scan_parts

Tensor = str | np.ndarray
"""The name of a value in the graph, or a constant."""

CALLS = ("jit", "closed_call", "custom_jvp_call", "custom_vjp_call", "remat2")
UNCHANGED = ("stop_gradient", "copy", "name", "optimization_barrier", "device_put", "sharding_constraint")
DIRECT = {
    **{name: name.capitalize() for name in ("add", "sub", "mul", "div", "min", "pow", "neg", "abs", "sign", "sqrt")},
    **{name: name.capitalize() for name in ("exp", "log", "tanh", "erf", "sin", "cos", "floor", "ceil")},
    **{"and": "And", "or": "Or", "not": "Not", "eq": "Equal", "lt": "Less", "gt": "Greater"},
    **{"le": "LessOrEqual", "ge": "GreaterOrEqual", "logistic": "Sigmoid", "add_any": "Add"},
}
LAST = np.iinfo(np.int64).max


class _Unsupported(Exception):
    """A form of a primitive that has no translation."""


class Translator:
    """Collects nodes. The method `_NAME` translates the primitive NAME, given the operation and its inputs."""

    def __init__(self, images: str) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self._images = images

    def translate(self, jaxpr: Any, inputs: Sequence[Tensor]) -> list[Tensor]:
        """Add a jaxpr's nodes. Whatever depends on the weights alone is computed now."""
        graph = flattened(jaxpr, lambda _: None, CALLS)
        tensors = dict(zip(graph.inputs, inputs, strict=True))

        def read(value: Value) -> Tensor:
            return tensors[value] if value in tensors else np.asarray(value.constant, value.dtype)

        needed, operations = set(graph.outputs), []
        for operation in reversed(graph.operations):
            if not needed.isdisjoint(operation.outputs):
                needed.update(_filled(operation.inputs))
                operations.append(operation)
        for operation in reversed(operations):
            results = self._results(operation, list(map(read, _filled(operation.inputs))))
            tensors.update(zip(operation.outputs, results, strict=True))
        return list(map(read, graph.outputs))

    def node(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Append a node. A plain list among the inputs becomes a constant of int64."""
        names = [self.name(np.array(value, np.int64) if isinstance(value, list) else value) for value in inputs]
        output = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def name(self, tensor: Any) -> str:
        if isinstance(tensor, str):
            return tensor
        if grows_with_batch(*np.shape(tensor)):
            raise _Unsupported("a NumPy array with a row for each image")
        self.constants.append(numpy_helper.from_array(np.asarray(tensor), f"constant_{len(self.constants)}"))
        return self.constants[-1].name

    def _results(self, operation: Operation, inputs: list[Tensor]) -> list[Tensor]:
        name, outputs = operation.name, operation.outputs
        try:
            if odd := [str(value.dtype) for value in outputs if not _is_storable(value.dtype)]:
                raise _Unsupported(f"`{name}` in the type {odd[0]}")
            if name in UNCHANGED:
                return inputs
            if not any(isinstance(x, str) for x in inputs) and not any(grows_with_batch(*y.shape) for y in outputs):
                return list(map(np.asarray, operation.run(*inputs)))
            if name in DIRECT:
                return [self.node(DIRECT[name], *inputs)]
            if not hasattr(self, f"_{name}"):
                raise _Unsupported(f"jax's `{name}`")
            result = getattr(self, f"_{name}")(operation, *inputs)
            return result if isinstance(result, list) else [result]
        except _Unsupported as what:
            where = str(operation.equation.source_info.name_stack)
            raise UserError(
                f"the model uses {what}{f' (in {where})' if where else ''}, which cannot be written as ONNX. "
                "Write that step with other operations, or use the model through `predict` or `lenet_jax.load`."
            ) from None

    def _lengths(self, shape: Sequence[int]) -> Any:
        """A shape as a tensor, for the batch that the graph is given."""
        if not grows_with_batch(*shape):
            return list(shape)
        each = [length // ANY_BATCH * grows_with_batch(length) for length in shape]
        batches = self.node("Mul", self.node("Shape", self._images, end=1), each)
        return self.node("Add", batches, [length - n * ANY_BATCH for length, n in zip(shape, each, strict=True)])

    def _reshaped(self, x: Tensor, old: Sequence[int], new: Sequence[int]) -> Tensor:
        growing = [grows_with_batch(length) for length in new]
        if tuple(old) == tuple(new):
            return x
        if not isinstance(x, str) and not any(growing):
            return x.reshape(new)
        shape = [-1 if grows else length for length, grows in zip(new, growing, strict=True)]
        return self.node("Reshape", x, shape if sum(growing) <= 1 else self._lengths(new))

    def _transposed(self, x: Tensor, order: Sequence[int]) -> Tensor:
        if list(order) == sorted(order):
            return x
        return self.node("Transpose", x, perm=list(map(int, order))) if isinstance(x, str) else x.transpose(order)

    def _sliced(self, x: Tensor, shape: Sequence[int], starts: Any, limits: Any, steps: Any = None) -> Tensor:
        ends = [LAST if limit == length else limit for limit, length in zip(limits, shape, strict=True)]
        cuts = zip(starts, ends, range(len(shape)), steps or [1] * len(shape), strict=True)
        wanted = [cut for cut in cuts if (cut[0], cut[1], cut[3]) != (0, LAST, 1)]
        if any(grows_with_batch(shape[axis]) for _, _, axis, _ in wanted):
            raise _Unsupported("a slice of the batch")
        return self.node("Slice", x, *map(list, zip(*wanted, strict=True))) if wanted else x

    def _padded(self, x: Tensor, shape: Sequence[int], fill: Tensor, widths: Sequence[Sequence[int]]) -> Tensor:
        """`widths` has (before, after, between) for each axis."""

        def plain(x: Tensor, pads: list[int]) -> str:
            # Negated and back, because onnxruntime 1.30 would merge it into a pool, which ignores its padding.
            minus = self.node("Neg", fill) if isinstance(fill, str) else -fill
            return self.node("Neg", self.node("Pad", self.node("Neg", x), pads, minus))

        for axis, (length, (_, _, between)) in enumerate(zip(shape, widths, strict=True)):
            if between:
                places = np.full((length - 1) * (between + 1) + 1, length)
                places[:: between + 1] = range(length)
                longer = plain(x, [0] * len(shape) + [int(other == axis) for other in range(len(shape))])
                x = self.node("Gather", longer, places.tolist(), axis=axis)
        pads = [int(width[side]) for side in (0, 1) for width in widths]
        return plain(x, pads) if any(pads) else x

    def _pooled(self, operator: str, op: Operation, x: Tensor, **attributes: Any) -> Tensor:
        size, stride, padding = (op.params[key] for key in ("window_dimensions", "window_strides", "padding"))
        rank, dilation = len(size), {*op.params["base_dilation"], *op.params["window_dilation"]}
        if (
            not 3 <= rank <= 5
            or {size[0], size[-1], stride[0], stride[-1], *dilation} != {1}
            or any(padding[0] + padding[-1])
        ):
            raise _Unsupported("a pool that is dilated, or that is over the batch or the channels")
        pads = [pair[side] for side in (0, 1) for pair in padding[1:-1]]
        x = self._transposed(x, (0, rank - 1, *range(1, rank - 1)))
        y = self.node(operator, x, kernel_shape=size[1:-1], strides=stride[1:-1], pads=pads, **attributes)
        return self._transposed(y, (0, *range(2, rank), 1))

    def _conv_general_dilated(self, op: Operation, x: Tensor, kernel: Tensor) -> Tensor:
        (inputs, taps, outputs), padding = op.params["dimension_numbers"], op.params["padding"]
        if op.params["batch_group_count"] > 1:
            raise _Unsupported("a convolution with groups of the batch")
        x = self._transposed(x, inputs)
        if max(op.params["lhs_dilation"]) > 1 or np.min(padding) < 0:
            widths = [(*pair, step - 1) for pair, step in zip(padding, op.params["lhs_dilation"], strict=True)]
            x = self._padded(x, np.take(op.inputs[0].shape, inputs).tolist(), _like(op, 0), [(0, 0, 0)] * 2 + widths)
            padding = np.zeros_like(padding)
        y = self.node(
            "Conv",
            x,
            self._transposed(kernel, taps),
            strides=op.params["window_strides"],
            pads=np.transpose(padding).ravel().tolist(),
            dilations=op.params["rhs_dilation"],
            group=op.params["feature_group_count"],
        )
        return self._transposed(y, np.argsort(outputs).tolist())

    def _dot_general(self, op: Operation, *operands: Tensor) -> Tensor:
        (summed, shared), matrices, sizes = op.params["dimension_numbers"], [], []
        for side, (x, value) in enumerate(zip(operands, op.inputs, strict=True)):
            free = [axis for axis in range(len(value.shape)) if axis not in (*summed[side], *shared[side])]
            groups = [[axis] for axis in shared[side]] + ([summed[side], free] if side else [free, summed[side]])
            order = [axis for group in groups for axis in group]
            sizes.append([math.prod(value.shape[axis] for axis in group) for group in groups])
            matrices.append(
                self._reshaped(self._transposed(x, order), [value.shape[axis] for axis in order], sizes[-1])
            )
        return self._reshaped(self.node("MatMul", *matrices), [*sizes[0][:-1], sizes[1][-1]], op.outputs[0].shape)

    def _reduce_window_max(self, op: Operation, x: Tensor) -> Tensor:
        return self._pooled("MaxPool", op, x)

    def _reduce_window_sum(self, op: Operation, x: Tensor) -> Tensor:
        means = self._pooled("AveragePool", op, x, count_include_pad=1)
        return self.node("Mul", means, _like(op, math.prod(op.params["window_dimensions"])))

    def _reduce_sum(self, op: Operation, x: Tensor) -> Tensor:
        return self.node("ReduceSum", x, list(op.params["axes"]), keepdims=0, noop_with_empty_axes=1)

    def _reduce_max(self, op: Operation, x: Tensor) -> Tensor:
        return self.node("ReduceMax", x, axes=op.params["axes"], keepdims=0) if op.params["axes"] else x

    def _reduce_min(self, op: Operation, x: Tensor) -> Tensor:
        return self.node("ReduceMin", x, axes=op.params["axes"], keepdims=0) if op.params["axes"] else x

    def _cumsum(self, op: Operation, x: Tensor) -> Tensor:
        return self.node("CumSum", x, np.int64(op.params["axis"]), reverse=int(op.params["reverse"]))

    def _reshape(self, op: Operation, x: Tensor) -> Tensor:
        order = op.params.get("dimensions") or range(len(op.inputs[0].shape))
        return self._reshaped(self._transposed(x, order), [op.inputs[0].shape[n] for n in order], op.outputs[0].shape)

    def _squeeze(self, op: Operation, x: Tensor) -> Tensor:
        return self._reshaped(x, op.inputs[0].shape, op.outputs[0].shape)

    def _transpose(self, op: Operation, x: Tensor) -> Tensor:
        return self._transposed(x, op.params["permutation"])

    def _broadcast_in_dim(self, op: Operation, x: Tensor) -> Tensor:
        old, new = op.inputs[0].shape, op.outputs[0].shape
        kept = dict(zip(op.params["broadcast_dimensions"], old, strict=True))
        ranked = tuple(kept.get(axis, 1) for axis in range(len(new)))
        x = self._reshaped(x, old, ranked)
        return x if ranked == new else self.node("Expand", x, self._lengths(new))

    def _concatenate(self, op: Operation, *parts: Tensor) -> Tensor:
        return self.node("Concat", *parts, axis=op.params["dimension"])

    def _stack(self, op: Operation, *parts: Tensor) -> Tensor:
        return self._stacked(parts, op.params["axis"])

    def _stacked(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        return self.node("Concat", *(self.node("Unsqueeze", part, [axis]) for part in parts), axis=axis)

    def _unstack(self, op: Operation, x: Tensor) -> list[Tensor]:
        return [self.node("Gather", x, np.int64(n), axis=op.params["axis"]) for n in range(len(op.outputs))]

    def _tile(self, op: Operation, x: Tensor) -> Tensor:
        return self.node("Tile", x, self._lengths(op.params["reps"]))

    def _slice(self, op: Operation, x: Tensor) -> Tensor:
        cuts = (op.params[key] for key in ("start_indices", "limit_indices", "strides"))
        return self._sliced(x, op.inputs[0].shape, *cuts)

    def _dynamic_slice(self, op: Operation, x: Tensor, *starts: Tensor) -> Tensor:
        if any(isinstance(start, str) for start in starts):
            raise _Unsupported("a slice whose place depends on the image")
        shape, sizes = op.inputs[0].shape, op.outputs[0].shape
        first = np.clip(np.array(starts, np.int64), 0, np.subtract(shape, sizes))
        return self._sliced(x, shape, first, first + sizes)

    def _split(self, op: Operation, x: Tensor) -> list[Tensor]:
        shape, ends = op.inputs[0].shape, np.cumsum(op.params["sizes"])
        along = np.arange(len(shape)) == op.params["axis"]
        bounds = zip(ends - op.params["sizes"], ends, strict=True)
        return [self._sliced(x, shape, along * start, np.where(along, end, shape)) for start, end in bounds]

    def _rev(self, op: Operation, x: Tensor) -> Tensor:
        axes = list(op.params["dimensions"])
        return self.node("Slice", x, [-1] * len(axes), [-LAST] * len(axes), axes, [-1] * len(axes))

    def _pad(self, op: Operation, x: Tensor, fill: Tensor) -> Tensor:
        return self._padded(x, op.inputs[0].shape, fill, op.params["padding_config"])

    def _gather(self, op: Operation, x: Tensor, indices: Tensor) -> Tensor:
        """Only what `jnp.take` does along one axis, at places that are fixed and within it."""
        numbers, (shape, places) = op.params["dimension_numbers"], (value.shape for value in op.inputs)
        axis, rank = numbers.start_index_map[0], len(op.outputs[0].shape)
        if (
            isinstance(indices, str)
            or not numbers.start_index_map == numbers.collapsed_slice_dims == (axis,)
            or op.params["slice_sizes"] != (*shape[:axis], 1, *shape[axis + 1 :])
            or numbers.offset_dims != (*range(axis), *range(axis + len(places) - 1, rank))
            or not 0 <= indices.min() <= indices.max() < shape[axis]
        ):
            raise _Unsupported("indexing by an array, other than by fixed places along one axis")
        return self.node("Gather", x, indices[..., 0].astype(np.int64), axis=axis)

    def _scan(self, op: Operation, *inputs: Tensor) -> list[Tensor]:
        """Unrolled."""
        body, steps = body_of(op.equation), op.params["length"]
        if grows_with_batch(steps):
            raise _Unsupported("a loop over the images of a batch")
        start, end = scan_parts(op, flattened(body))
        carry, results = list(inputs[start:end]), {}
        for step in range(steps)[:: -1 if op.params["reverse"] else 1]:
            xs = [self.node("Gather", x, np.int64(step)) if isinstance(x, str) else x[step] for x in inputs[end:]]
            outputs = self.translate(body, [*inputs[:start], *carry, *xs])
            carry, results[step] = outputs[: len(carry)], outputs[len(carry) :]
        return [*carry, *(self._stacked(ys, 0) for ys in zip(*map(results.get, range(steps)), strict=True))]  # type: ignore[arg-type]

    def _convert_element_type(self, op: Operation, x: Tensor) -> Tensor:
        same = op.inputs[0].dtype == op.outputs[0].dtype
        return x if same else self.node("Cast", x, to=helper.np_dtype_to_tensor_dtype(op.outputs[0].dtype))

    def _max(self, op: Operation, x: Tensor, y: Tensor) -> Tensor:
        rectifies = not isinstance(y, str) and y.shape == () and y == 0 and y.dtype == np.float32
        return self.node("Relu", x) if rectifies else self.node("Max", x, y)

    def _clamp(self, op: Operation, low: Tensor, x: Tensor, high: Tensor) -> Tensor:
        return self.node("Min", self.node("Max", x, low), high)

    def _select_n(self, op: Operation, which: Tensor, *cases: Tensor) -> Tensor:
        if op.inputs[0].dtype != bool:
            raise _Unsupported("a choice by a whole number")
        return self.node("Where", which, *reversed(cases))

    def _ne(self, op: Operation, x: Tensor, y: Tensor) -> Tensor:
        return self.node("Not", self.node("Equal", x, y))

    def _is_finite(self, op: Operation, x: Tensor) -> Tensor:
        return self.node("Less", self.node("Abs", x), np.float32(np.inf))

    def _square(self, op: Operation, x: Tensor) -> Tensor:
        return self.node("Mul", x, x)

    def _integer_pow(self, op: Operation, x: Tensor) -> Tensor:
        return self._square(op, x) if op.params["y"] == 2 else self.node("Pow", x, _like(op, op.params["y"]))

    def _rsqrt(self, op: Operation, x: Tensor) -> Tensor:
        return self.node("Reciprocal", self.node("Sqrt", x))

    def _erfc(self, op: Operation, x: Tensor) -> Tensor:
        return self.node("Sub", _like(op, 1), self.node("Erf", x))

    def _expm1(self, op: Operation, x: Tensor) -> Tensor:
        return self.node("Sub", self.node("Exp", x), _like(op, 1))

    def _log1p(self, op: Operation, x: Tensor) -> Tensor:
        return self.node("Log", self.node("Add", x, _like(op, 1)))


def _filled(values: Sequence[Value]) -> list[Value]:
    """Without the empty arrays that `jnp.pad` joins on."""
    return [value for value in values if 0 not in value.shape]


def _like(operation: Operation, number: float) -> np.ndarray:
    """A number in the type of an operation's result."""
    return np.array(number, operation.outputs[0].dtype)


def _is_storable(dtype: Any) -> bool:
    return dtype in (np.float32, np.bool_) or jnp.issubdtype(dtype, jnp.integer)
