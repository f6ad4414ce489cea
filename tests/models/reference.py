"""Every layer in plain `lax`, written from its documented meaning."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

ACTIVATIONS = {
    "none": lambda x: x,
    "relu": jax.nn.relu,
    "leaky_relu": jax.nn.leaky_relu,
    "elu": jax.nn.elu,
    "gelu": jax.nn.gelu,
    "silu": jax.nn.silu,
    "sigmoid": jax.nn.sigmoid,
    "tanh": jnp.tanh,
    "scaled_tanh": lambda x: 1.7159 * jnp.tanh(2 / 3 * x),
}


def logits(layers, weights, images, training=False):
    """Dropout is left out."""
    return _sequence(layers, weights, "", images, training).reshape(len(images), -1)


def _sequence(layers, weights, prefix, x, training):
    for number, layer in enumerate(layers):
        x = ACTIVATIONS[layer.activation](_layer(layer, weights, f"{prefix}{number}.", x, training))
    return x


def _layer(layer, weights, prefix, x, training):
    own = {name.removeprefix(prefix): array for name, array in weights.items() if name.startswith(prefix)}
    bias, rows = own.get("bias", 0), x.reshape(len(x), 1, 1, -1)
    match layer.type:
        case "conv":
            return _grouped(x, _whole_kernel(layer, own["kernel"], x.shape[3]), layer, layer.groups) + bias
        case "depthwise_conv":
            return _grouped(x, own["kernel"], layer, x.shape[3]) + bias
        case "layer_norm":
            deviation = jnp.sqrt(x.var(3, keepdims=True) + layer.epsilon)
            return (x - x.mean(3, keepdims=True)) / deviation * own["scale"] + bias
        case "dense":
            return rows @ own["kernel"] + bias
        case "max_pool" | "avg_pool":
            padding = _padding(layer.padding)
            padding = padding if isinstance(padding, str) else [(0, 0), *padding, (0, 0)]
            window = (1, *_two(layer.size), 1), (1, *_two(layer.stride or layer.size), 1), padding
            if layer.type == "max_pool":
                return lax.reduce_window(x, -np.inf, lax.max, *window)
            return lax.reduce_window(x, 0.0, lax.add, *window) / lax.reduce_window(x * 0 + 1, 0.0, lax.add, *window)
        case "subsample":
            return lax.reduce_window(x, 0.0, lax.add, (1, 2, 2, 1), (1, 2, 2, 1), "VALID") * own["gain"] + bias
        case "global_avg_pool":
            return x.mean((1, 2), keepdims=True)
        case "global_max_pool":
            return x.max((1, 2), keepdims=True)
        case "batch_norm":
            mean, variance = (x.mean((0, 1, 2)), x.var((0, 1, 2))) if training else (own["mean"], own["variance"])
            return (x - mean) / jnp.sqrt(variance + layer.epsilon) * own["scale"] + bias
        case "pad":
            gaps = [max(layer.to - size, 0) for size in x.shape[1:3]]
            return jnp.pad(x, [(0, 0), *((n // 2, (n + 1) // 2) for n in gaps), (0, 0)], constant_values=layer.value)
        case "rbf":
            return -layer.scale * ((rows[..., None] - own["codes"]) ** 2).sum(3)
        case "residual":
            y = _sequence(layer.layers, weights, f"{prefix}layers.", x, training)
            if layer.shortcut:
                return y + _sequence(layer.shortcut, weights, f"{prefix}shortcut.", x, training)
            if y.shape == x.shape:
                return x + y
            return y + _conv(x, own["shortcut.kernel"], tuple(-(-x.shape[i] // y.shape[i]) for i in (1, 2)), "same")
        case "activation" | "dropout":
            return x
    raise NotImplementedError(f"Add `{layer.type}` to the reference.")


def _grouped(x, kernel, layer, groups):
    parts = zip(jnp.split(x, groups, 3), jnp.split(kernel, groups, 3), strict=True)
    return jnp.concatenate([_conv(*part, layer.stride, layer.padding) for part in parts], 3)


def _conv(x, kernel, stride, padding):
    return lax.conv_general_dilated(
        x, kernel, _two(stride), _padding(padding), dimension_numbers=("NHWC", "HWIO", "NHWC")
    )


def _whole_kernel(layer, kernel, channels):
    if layer.connections is None:
        return kernel
    inputs = [source for sources in layer.connections for source in sources]
    outputs = [output for output, sources in enumerate(layer.connections) for _ in sources]
    return jnp.zeros((*kernel.shape[:2], channels, layer.features)).at[:, :, inputs, outputs].set(kernel)


def _two(value):
    return (value, value) if isinstance(value, int) else value


def _padding(padding):
    return padding.upper() if isinstance(padding, str) else [(n, n) for n in _two(padding)]
