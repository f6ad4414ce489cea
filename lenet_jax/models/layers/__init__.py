"""The bundled layers, a file for each kind. Each takes [batch, height, width, channels]. Importing registers them."""

from lenet_jax.models.layers import activation, batch_norm, conv, dense, dropout, layer_norm, pad, pool, rbf, residual

__all__ = ["activation", "batch_norm", "conv", "dense", "dropout", "layer_norm", "pad", "pool", "rbf", "residual"]
