"""Modules as users write them, with nothing of ours in them."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import lax


class Cnn(nn.Module):
    classes: int
    width: int = 4
    rate: float = 0.25

    @nn.compact
    def __call__(self, x, train):
        x = nn.Conv(self.width, (3, 3), use_bias=False)(x)
        x = nn.relu(nn.BatchNorm(use_running_average=not train, momentum=0.8)(x))
        x = nn.max_pool(x, (2, 2), (2, 2))
        x = nn.Dropout(self.rate, deterministic=not train)(nn.gelu(nn.Conv(self.width, (2, 3), padding="VALID")(x)))
        return nn.Dense(self.classes)(x.reshape(len(x), -1))


class Mobile(nn.Module):
    """Depthwise convolution, squeeze and excitation, hard activations, and a pool with padding."""

    classes: int

    @nn.compact
    def __call__(self, x):
        x = nn.hard_swish(nn.Conv(4, (3, 3), 2, padding=1)(x))
        y = nn.relu6(nn.Conv(4, (3, 3), feature_group_count=4)(x))
        y = y * nn.hard_sigmoid(nn.Conv(4, (1, 1))(y.mean((1, 2), keepdims=True)))
        x = nn.max_pool(x + y, (3, 3), (2, 2), ((1, 1), (1, 1)))
        return nn.Dense(self.classes)(x.mean((1, 2)))


class Block(nn.Module):
    @nn.compact
    def __call__(self, x, _):
        x = x + nn.MultiHeadDotProductAttention(2)(nn.LayerNorm()(x))
        return x + nn.Dense(x.shape[-1])(nn.gelu(nn.Dense(6)(x), approximate=False)), x[:, 0]


class Vit(nn.Module):
    classes: int

    @nn.compact
    def __call__(self, x):
        x = nn.Conv(4, (4, 4), 4)(x).reshape(len(x), -1, 4)
        token = self.param("token", nn.initializers.normal(1), (1, 1, 4))
        places = self.param("places", nn.initializers.normal(1), (3, 4))
        x = x + jax.image.resize(places, x.shape[1:], "cubic")
        x = jnp.concatenate([jnp.broadcast_to(token, (len(x), 1, 4)), x], 1)
        x, tokens = nn.scan(Block, variable_axes={"params": 0}, split_rngs={"params": True}, length=2)()(x, None)
        return nn.Dense(self.classes)(x[:, 0] + tokens.mean(0) + jnp.split(x, [1], 1)[1].mean(1))


class Step(nn.Module):
    @nn.compact
    def __call__(self, x, _=None):
        return jnp.tanh(nn.Conv(x.shape[-1], (2, 2))(x)), None


def relu(x):
    """Not what its name says."""
    return jnp.abs(x)


class Oddities(nn.Module):
    """What the fast kernels must either get right or leave alone."""

    classes: int

    @nn.compact
    def __call__(self, x):
        x = nn.Conv(3, (3, 2), kernel_dilation=(2, 1), padding="CIRCULAR")(x)
        y = nn.max_pool(jax.jit(relu)(1 - nn.Conv(2, (3, 3))(x)), (2, 2), (2, 2))
        shared = nn.Conv(2, (3, 3))(x) * -2.0  # A pool is not its only user.
        x = jnp.concatenate([y, nn.max_pool(shared, (2, 2), (2, 2))], -1) + shared.mean((1, 2, 3), keepdims=True)
        x = nn.leaky_relu(nn.ConvTranspose(3, (3, 2), (2, 1))(x), 0.3)
        x = nn.remat(Step)()(nn.avg_pool(jnp.where(x > 0.1, x, nn.softplus(x)), (3, 3), (2, 1), "SAME"))[0]
        x = nn.scan(Step, variable_axes={"params": 0}, split_rngs={"params": True}, length=2)()(x, None)[0]
        x = nn.GroupNorm(1)(lax.pad(nn.Conv(2, (1, 1))(x), 0.5, [(0, 0, 0), (1, -1, 0), (0, 1, 0), (0, 0, 0)]))
        x = nn.Conv(3, (2,))(x[:, ::-1, 1]) / 3
        return nn.Dense(self.classes)(nn.sigmoid(x).max(1))


class Gate(nn.Module):
    ratio: int = 2

    @nn.compact
    def __call__(self, x):
        hidden = nn.relu(nn.Dense(x.shape[-1] // self.ratio)(x.mean((1, 2))))
        return x * nn.sigmoid(nn.Dense(x.shape[-1])(hidden))[:, None, None]
