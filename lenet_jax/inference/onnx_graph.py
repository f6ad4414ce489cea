"""A stored model as an ONNX graph, translated from a trace of its plain path."""

import jax
import jax.numpy as jnp
import numpy as np
import onnx
from onnx import TensorProto, helper

from lenet_jax.inference.onnx_translator import Translator
from lenet_jax.kernels.graph import ANY_BATCH
from lenet_jax.models.forward import forward
from lenet_jax.models.scoring import image_views, normalisation, normalised
from lenet_jax.results.model_file import StoredModel

INPUT, OUTPUT = "images", "probabilities"
# Old enough for the runtimes on phones and in browsers, and it has every operator that is needed.
OPSET, IR_VERSION = 17, 8


def to_onnx(model: StoredModel) -> onnx.ModelProto:
    """The graph from uint8 [batch, height, width, channels] to probabilities [batch, classes]."""
    architecture, shape, classes = model.architecture, model.preprocessing.shape, len(model.classes)

    def logits(pixels: jax.Array) -> jax.Array:
        images = jnp.concatenate(image_views(normalised(pixels, normalisation(model.preprocessing)), model.views))
        each = forward(architecture, architecture.variables(model.weights), images)[0]
        mean = each if model.views == 1 else each.reshape(model.views, -1, classes).mean(0)
        return mean / np.float32(model.temperature)

    translator = Translator(INPUT)
    with jax.default_matmul_precision("highest"):
        trace = jax.make_jaxpr(logits)(jax.ShapeDtypeStruct((ANY_BATCH, *shape), np.uint8))
        (result,) = translator.translate(trace, [INPUT])
    translator.nodes.append(helper.make_node("Softmax", [translator.name(result)], [OUTPUT], axis=1))
    body = helper.make_graph(
        translator.nodes,
        "lenet_jax",
        [helper.make_tensor_value_info(INPUT, TensorProto.UINT8, ["batch", *shape])],
        [helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, ["batch", classes])],
        translator.constants,
    )
    opsets = [helper.make_opsetid("", OPSET)]
    return helper.make_model(body, producer_name="lenet_jax", opset_imports=opsets, ir_version=IR_VERSION)
