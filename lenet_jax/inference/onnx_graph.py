"""A stored model as an ONNX graph, built from its list of layers. Feature maps are [batch, channel, row, column]."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, assert_never

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from lenet_jax.config import layers
from lenet_jax.config.architecture import Placed
from lenet_jax.config.shapes import Shape, Window
from lenet_jax.results.model_file import StoredModel

INPUT, OUTPUT = "images", "probabilities"
# Old enough for the runtimes on phones and in browsers, and it has every operator that is needed.
OPSET, IR_VERSION = 17, 8


def to_onnx(model: StoredModel) -> onnx.ModelProto:
    """The graph from uint8 [batch, height, width, channels] to probabilities [batch, classes]."""
    graph, preprocessing, classes = _Graph(model.weights), model.preprocessing, len(model.classes)
    x = graph.add("Transpose", graph.add("Cast", INPUT, to=TensorProto.FLOAT), perm=[0, 3, 1, 2])
    x = graph.affine(x, preprocessing.scale, preprocessing.offset)
    x = graph.chain(graph.views(x, preprocessing.shape, model.views), model.architecture.placed)
    logits = graph.add("ReduceMean", graph.add("Reshape", x, [model.views, -1, classes]), axes=[0], keepdims=0)
    graph.nodes.append(helper.make_node("Softmax", [logits], [OUTPUT], axis=1))
    body = helper.make_graph(
        graph.nodes,
        "lenet_jax",
        [helper.make_tensor_value_info(INPUT, TensorProto.UINT8, ["batch", *preprocessing.shape])],
        [helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, ["batch", classes])],
        graph.constants,
    )
    opsets = [helper.make_opsetid("", OPSET)]
    return helper.make_model(body, producer_name="lenet_jax", opset_imports=opsets, ir_version=IR_VERSION)


class _Graph:
    """Collects nodes. Its methods take the name of a value, and give the name of the result."""

    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Append a node. An input that is not a name becomes a constant."""
        names = [value if isinstance(value, str) else self._constant(np.asarray(value)) for value in inputs]
        output = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, array: np.ndarray) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(array.astype("i8" if array.dtype.kind == "i" else "f4"), name))
        return name

    def affine(self, x: str, scale: Any, offset: Any) -> str:
        """x * scale + offset, with one of each for every map."""
        return self.add("Add", self.add("Mul", x, np.reshape(scale, (-1, 1, 1))), np.reshape(offset, (-1, 1, 1)))

    def views(self, x: str, shape: Shape, count: int) -> str:
        """The batch, then its mirror, then both moved down and right, then both moved up and left."""
        if count == 1:
            return x
        views = []
        for shift, direction in [(shift, direction) for shift in (0, 1, -1) for direction in (1, -1)][:count]:
            rows, columns = (np.clip(np.arange(n) - shift, 0, n - 1) for n in shape[:2])
            columns = np.arange(shape.width)[::direction][columns]
            views.append(self.add("Gather", self.add("Gather", x, rows, axis=2), columns, axis=3))
        return self.add("Concat", *views, axis=0)

    def chain(self, x: str, sequence: Sequence[Placed]) -> str:
        for placed in sequence:
            x = self._activate(self._layer(x, placed), placed.layer.activation)
        return x

    def _layer(self, x: str, placed: Placed) -> str:
        layer, shape = placed.layer, placed.input
        own = {name: self.weights[f"{placed.name}.{name}"] for name in layer.weights(shape)}
        bias = [own["bias"]] if "bias" in own else []
        match layer:
            case layers.Conv():
                kernel = layer.full_kernel(own["kernel"], shape).transpose(3, 2, 0, 1)
                return self.add("Conv", x, kernel, *bias, **_sliding(layer.window(shape)))
            case layers.Dense():
                return self.add("Unsqueeze", self.add("Gemm", self._flatten(x), own["kernel"], *bias), [2, 3])
            case layers.Pool():
                operator = "MaxPool" if layer.type == "max_pool" else "AveragePool"
                return self.add(operator, x, **_sliding(layer.window(shape)))
            case layers.GlobalPool():
                return self.add("GlobalMaxPool" if layer.type == "global_max_pool" else "GlobalAveragePool", x)
            case layers.Subsample():
                means = self.add("AveragePool", x, **_sliding(layer.window(shape)))
                return self.affine(means, 4 * own["gain"], own["bias"])
            case layers.BatchNorm():
                statistics = (own[name] for name in ("scale", "bias", "mean", "variance"))
                return self.add("BatchNormalization", x, *statistics, epsilon=layer.epsilon)
            case layers.Pad():
                (top, bottom), (left, right) = layer.padding(shape)
                # Negated and back, because onnxruntime 1.30 would merge it into a pool, which ignores its padding.
                padded = self.add(
                    "Pad", self.add("Neg", x), [0, 0, top, left, 0, 0, bottom, right], -float(layer.value)
                )
                return self.add("Neg", padded)
            case layers.Rbf():
                gaps = self.add("Sub", self.add("Unsqueeze", self._flatten(x), [1]), own["codes"].T)
                distances = self.add("ReduceSumSquare", gaps, axes=[2], keepdims=0)
                return self.add("Unsqueeze", self.add("Mul", distances, -float(layer.scale)), [2, 3])
            case layers.Residual():
                return self.add("Add", self.chain(x, placed.body), self.chain(x, placed.shortcut))
            case layers.Activation() | layers.Dropout():
                return x
        assert_never(layer)

    def _flatten(self, x: str) -> str:
        return self.add("Flatten", self.add("Transpose", x, perm=[0, 2, 3, 1]))

    def _activate(self, x: str, name: layers.ActivationName) -> str:
        match name:
            case "none":
                return x
            case "relu" | "elu" | "sigmoid" | "tanh":
                return self.add(name.capitalize(), x)
            case "leaky_relu":
                return self.add("LeakyRelu", x, alpha=0.01)
            case "silu":
                return self.add("Mul", x, self.add("Sigmoid", x))
            case "scaled_tanh":
                return self.add("Mul", self.add("Tanh", self.add("Mul", x, 2 / 3)), 1.7159)
            case "gelu":
                # The tanh approximation, written with (1 + tanh(a)) / 2 = sigmoid(2a).
                cubic = self.add("Add", x, self.add("Mul", self.add("Pow", x, 3.0), 0.044715))
                return self.add("Mul", x, self.add("Sigmoid", self.add("Mul", cubic, math.sqrt(8 / math.pi))))
        assert_never(name)


def _sliding(window: Window) -> dict[str, Any]:
    (top, bottom), (left, right) = window.padding
    return {"kernel_shape": window.size, "strides": window.stride, "pads": (top, left, bottom, right)}
