"""A model as a table, for terminals and pages."""

from lenet_jax.config.registry import Layer
from lenet_jax.config.shapes import shape_text
from lenet_jax.models.architecture import Architecture, ShapedLayer
from lenet_jax.models.pretrained.sources import has_backbones


def layer_table(architecture: Architecture) -> list[list[str]]:
    """A header, the input, a row for each layer, and the total."""
    return [
        ["Layer", "Type", "Output", "Parameters"],
        ["", "input", str(architecture.image), ""],
        *(_row(layer, architecture.specs.get(layer.name)) for layer in _listed(architecture)),
        ["", "total", "", f"{architecture.parameters:,}"],
    ]


def _listed(architecture: Architecture) -> list[ShapedLayer]:
    """A backbone has hundreds of layers, so it gets one row."""
    layers = architecture.layers
    if not has_backbones(architecture.model):
        return list(layers)
    weights = architecture.weights.items()
    return [
        layer._replace(weights={name: weight for name, weight in weights if name.startswith(f"{layer.name}.")})
        for layer in layers
        if "." not in layer.name
    ]


def _row(layer: ShapedLayer, spec: Layer | None) -> list[str]:
    summary = layer.kind
    if spec and spec.type == "dropout":
        summary += f" {dict(spec)['rate']:g}"
    if spec and spec.activation not in ("none", None):
        summary += f", {spec.activation}"
    return [layer.name, summary, shape_text(layer.output), f"{layer.parameters:,}" if layer.parameters else ""]
