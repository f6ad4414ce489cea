"""Recognising, in a traced model, the operations that have faster kernels."""

from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import JaxprEqn, Literal

from lenet_jax.config.shapes import Pair, Window
from lenet_jax.kernels.activations import ACTIVATIONS
from lenet_jax.kernels.graph import Operation, Value, body_of, mark_of
from lenet_jax.kernels.planning import MOST_TILE

ELEMENTWISE = {
    *("add", "add_any", "sub", "mul", "div", "max", "min", "neg", "abs", "sign", "pow", "integer_pow", "square"),
    *("sqrt", "rsqrt", "exp", "expm1", "log", "log1p", "tanh", "logistic", "erf", "erfc", "sin", "cos"),
    *("eq", "ne", "lt", "le", "gt", "ge", "select_n", "convert_element_type", "stop_gradient"),
}
CALLS = ("jit", "custom_jvp_call")
POOLS = ("reduce_window_max", "reduce_window_sum")
JAX_ACTIVATIONS = {"relu": jax.nn.relu, "leaky_relu": jax.nn.leaky_relu, "elu": jax.nn.elu, "silu": jax.nn.silu}
NHWC = jax.lax.conv_dimension_numbers((1,) * 4, (1,) * 4, ("NHWC", "HWIO", "NHWC"))


def known_call(equation: JaxprEqn) -> str | None:
    """The name of a function that is best kept whole."""
    if equation.primitive.name == "logistic":
        return "sigmoid"
    if equation.primitive.name not in CALLS:
        return None
    return mark_of(equation) or _jax_activation(equation) or ("elementwise_call" if _is_elementwise(equation) else None)


def _jax_activation(equation: JaxprEqn) -> str | None:
    """A name proves nothing, so the call must also trace to what jax's own function does."""
    inner = body_of(equation).eqns
    name = equation.params.get("name") or (inner[0].params.get("name") if inner else None)
    if name not in JAX_ACTIVATIONS or len(equation.invars) != 1 or not is_float(equation.invars[0].aval):
        return None
    (own,) = jax.make_jaxpr(JAX_ACTIVATIONS[name])(equation.invars[0].aval).eqns
    return name if _fingerprint(own) == _fingerprint(equation) else None


def _fingerprint(equation: JaxprEqn) -> object:
    body = body_of(equation)
    return equation.primitive, body.debug_info.func_src_info if hasattr(body, "debug_info") else "", str(body)


def _is_elementwise(equation: Any) -> bool:
    """Whether each value of the result depends only on the values at its own place."""
    shapes = {atom.aval.shape for atom in (*equation.invars, *equation.outvars) if not isinstance(atom, Literal)}
    if equation.primitive.name in CALLS:
        body = body_of(equation)
        return len(shapes - {()}) <= 1 and not body.consts and all(map(_is_elementwise, body.eqns))
    if equation.primitive.name == "broadcast_in_dim":
        return not equation.invars[0].aval.shape
    return equation.primitive.name in ELEMENTWISE and len(shapes - {()}) <= 1


def is_float(array: Any) -> bool:
    return jnp.issubdtype(array.dtype, jnp.floating)


def channel_operand(operation: Operation, maps: Value) -> Value | None:
    """The number, or the number for each channel, by which an operation scales or shifts `maps`."""
    if operation.name not in ("add", "sub", "mul", "div") or operation.outputs[0].shape != maps.shape:
        return None
    left, right = operation.inputs
    other = right if left is maps else left if operation.name in ("add", "mul") else None
    return other if other is not None and is_float(maps) and set(other.shape[:-1]) <= {1} else None


def pool_window(operation: Operation) -> Window | None:
    """The window of a pool over the rows and columns of [batch, height, width, channels]."""
    if operation.name not in POOLS or len(operation.inputs[0].shape) != 4 or not is_float(operation.inputs[0]):
        return None
    size, stride, padding = (operation.params[key] for key in ("window_dimensions", "window_strides", "padding"))
    dilated = {*operation.params["base_dilation"], *operation.params["window_dilation"]} != {1}
    if dilated or {*size[::3], *stride[::3]} != {1} or any(map(any, padding[::3])) or 0 in operation.outputs[0].shape:
        return None
    fits = all(min(pads) >= 0 and max(pads) < length for pads, length in zip(padding, size, strict=True))
    return Window(size[1:3], stride[1:3], padding[1:3]) if fits else None


def is_image_conv(operation: Operation) -> bool:
    """Whether an operation is a convolution as `nn.Conv` makes for images."""
    return (
        operation.name == "conv_general_dilated"
        and operation.params["dimension_numbers"] == NHWC
        and operation.params["batch_group_count"] == 1
        and is_float(operation.outputs[0])
        and 0 not in operation.outputs[0].shape
    )


def following_pool(maps: Value) -> Pair:
    """The size of a pool of whole windows, side by side, that these maps alone lead to. (1, 1) if there is none.

    On the way may lie whatever treats all places alike: a bias, batch norm, an activation.
    """
    normed = False
    while not maps.returned:
        users = [user for user in maps.users if user.name != "channel_sums"]
        normed |= len(users) < len(maps.users)
        if len(users) != 1:
            break
        if window := pool_window(users[0]):
            size, stride, padding = window
            # Batch norm counts the outputs that a pool would leave over, so there must be none.
            spare = normed and (maps.shape[1] % size[0] or maps.shape[2] % size[1])
            if size == stride and max(size) <= MOST_TILE and padding == ((0, 0), (0, 0)) and not spare:
                return size
            break
        if users[0].name not in ACTIVATIONS and channel_operand(users[0], maps) is None:
            break
        maps = users[0].outputs[0]
    return 1, 1
