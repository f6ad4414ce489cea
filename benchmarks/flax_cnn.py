"""`cifar_cnn` as a user would write it in Flax, with none of the bundled layers."""

import flax.linen as nn
import jax

import lenet_jax


@lenet_jax.model("flax_cnn")
class FlaxCnn(nn.Module):
    classes: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        glorot = nn.initializers.glorot_uniform()
        for features, kernel, padding, stride in ((16, 5, 1, 2), (32, 3, 2, 1), (64, 3, 1, 1)):
            x = nn.relu(nn.Conv(features, (kernel, kernel), padding=padding, kernel_init=glorot)(x))
            x = nn.max_pool(x, (2, 2), (stride, stride))
        return nn.Dense(self.classes, kernel_init=glorot)(x.reshape(len(x), -1))
