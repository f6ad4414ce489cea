"""Layer lists drawn at random, so that the benchmarks reach beyond the bundled networks."""

import random
from typing import Any, NamedTuple

SEED = 0
BATCH_SIZES = (8, 32, 64, 128, 512)
IMAGE_SIZES = (16, 32, 48, 64, 96)


class Network(NamedTuple):
    layers: list[dict[str, Any]]
    image_size: int
    batch_size: int


def random_networks() -> list[Network]:
    """Five networks, which use each batch size and each image size once."""
    draw = random.Random(SEED)
    sizes = draw.sample(IMAGE_SIZES, len(IMAGE_SIZES))
    return [Network(_layers(draw, size), size, batch) for size, batch in zip(sizes, BATCH_SIZES, strict=True)]


def _layers(draw: random.Random, size: int) -> list[dict[str, Any]]:
    """Two to four convolutions, each perhaps with batch norm and a pool, then a dense head."""
    activation = draw.choice(("relu", "relu", "tanh", "silu"))
    normalized = draw.random() < 0.4
    layers: list[dict[str, Any]] = []
    for depth in range(draw.randint(2, 4)):
        kernel = draw.choice((3, 3, 5, 7) if depth == 0 else (1, 3, 3, 5))
        stride = draw.choice((1, 1, 2))
        padding = draw.choice(("same", "valid")) if size >= 2 * kernel else "same"
        features = draw.choice((8, 12, 16, 24)) * (depth + 1)
        conv = {"type": "conv", "features": features, "kernel": kernel, "stride": stride, "padding": padding}
        if normalized:
            layers += [{**conv, "bias": False}, {"type": "batch_norm", "activation": activation}]
        else:
            layers.append({**conv, "activation": activation})
        size = (size - (kernel if padding == "valid" else 1)) // stride + 1
        if size >= 6 and draw.random() < 0.7:
            window = draw.choice((2, 2, 3))
            layers.append({"type": draw.choice(("max_pool", "avg_pool")), "size": window, "stride": 2})
            size = (size - window) // 2 + 1
    if size > 12 or draw.random() < 0.3:
        layers.append({"type": "global_avg_pool"})
    if draw.random() < 0.7:
        layers.append({"type": "dense", "features": draw.choice((64, 128, 256)), "activation": activation})
        if draw.random() < 0.5:
            layers.append({"type": "dropout", "rate": 0.25})
    return [*layers, {"type": "dense", "features": "classes"}]
