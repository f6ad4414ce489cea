"""A network as a table, for terminals and pages."""

from lenet_jax.config.architecture import Architecture, Placed
from lenet_jax.config.layers import Conv, Dropout, Pool
from lenet_jax.config.shapes import pair


def layer_table(architecture: Architecture) -> list[list[str]]:
    """A header, the input, a row for each layer, and the total."""
    return [
        ["Layer", "Type", "Output", "Parameters"],
        ["", "input", str(architecture.image), ""],
        *(
            [placed.name, _summary(placed), str(placed.output), f"{placed.parameters:,}" if placed.parameters else ""]
            for placed in architecture.walk()
        ),
        ["", "total", "", f"{architecture.parameters:,}"],
    ]


def _summary(placed: Placed) -> str:
    layer = placed.layer
    words: list[str] = [layer.type]
    if isinstance(layer, Conv | Pool):
        size, stride, _ = layer.window(placed.input)
        words[0] += " {}x{}".format(*size)
        if stride != (size if isinstance(layer, Pool) else pair(1)):
            words.append(f"stride {stride[0]}" if stride[0] == stride[1] else "stride {}x{}".format(*stride))
    if isinstance(layer, Dropout):
        words[0] += f" {layer.rate:g}"
    if layer.activation != "none":
        words.append(layer.activation)
    return ", ".join(words)
