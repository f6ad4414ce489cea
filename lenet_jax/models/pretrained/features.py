"""A frozen backbone's features for stored images, each computed once."""

import functools
import itertools
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from lenet_jax.config.backbones import FROZEN, BackboneSpec
from lenet_jax.data import feature_cache
from lenet_jax.kernels.accelerate import accelerated
from lenet_jax.kernels.planning import Target
from lenet_jax.models.pretrained.extractor import Extractor
from lenet_jax.models.pretrained.weights import read_weights
from lenet_jax.models.scoring import in_batches
from lenet_jax.progress import Track
from lenet_jax.runtime import programs, settings
from lenet_jax.runtime.machine import cores
from lenet_jax.text import counted

VERSION = 1  # Raise it when a backbone or the resizing changes its result.
ACCELERATOR_BATCH = 64
# A transformer needs many rows for its products to be quick. MobileNet's maps must stay in the CPU's cache.
CPU_BATCH = {"DinoV2": 8, "ResNet": 8, "MobileNetV3": 1, "Colours": 4}


def features_of(
    backbones: tuple[BackboneSpec, ...], size: int, store: np.ndarray, rows: np.ndarray, device: Any, track: Track
) -> np.ndarray:
    """float32 [rows, features]: those of each backbone in turn, for some images of a uint8 store."""
    keys, widths = feature_cache.image_keys(store, rows), [sum(spec.record.widths) for spec in backbones]
    features = np.empty((len(rows), sum(widths)), np.float32)
    for spec, own in zip(backbones, np.split(features, np.cumsum(widths)[:-1], axis=1), strict=True):

        def compute(positions: np.ndarray, spec: BackboneSpec = spec) -> Iterator[np.ndarray]:
            with track(f"Running {spec.name} on {counted(len(positions), 'image')}", len(positions)) as advance:
                for part in _computed(spec, size, store, rows[positions], device):
                    advance(len(part))
                    yield part

        weights = spec.source and spec.source.checksum
        description = VERSION, spec.name, weights, size * spec.scale, spec.zooms, store.shape[1:]
        feature_cache.fill(own, keys, description, compute)
    return features


def _computed(spec: BackboneSpec, size: int, store: np.ndarray, rows: np.ndarray, device: Any) -> Iterator[np.ndarray]:
    """Each of a CPU's cores takes whole batches, and only a few are under way at once."""
    cpu = device.platform == "cpu"
    batch, threads = (CPU_BATCH[spec.record.module], cores()) if cpu else (ACCELERATOR_BATCH, 2)
    run = _program(spec, size, (batch, *store.shape[1:]), device)
    batches = in_batches(lambda part: store[rows[part]], len(rows), batch)
    with ThreadPoolExecutor(threads, "features") as workers:
        waiting: deque[Future] = deque()
        for start in range(0, len(rows), batch):
            waiting += (workers.submit(run, pixels) for pixels in itertools.islice(batches, 2 * threads - len(waiting)))
            yield waiting.popleft().result()[: len(rows) - start]


def _program(spec: BackboneSpec, size: int, shape: tuple[int, ...], device: Any) -> Callable[[np.ndarray], np.ndarray]:
    """From a batch of uint8 images to their features."""
    extractor = Extractor(spec, size)
    variables = jax.eval_shape(extractor.init, jax.random.key(0), np.zeros(shape, np.float32))
    shapes = {
        name: leaf.shape for name, leaf in flatten_dict(variables.get(FROZEN, {}).get("net", {}), sep=".").items()
    }
    weights = jax.device_put(read_weights(spec.source, shapes) if spec.source else {}, device)

    def extract(weights: Any, pixels: jax.Array) -> jax.Array:
        plain = functools.partial(extractor.apply, {FROZEN: {"net": unflatten_dict(weights, sep=".")}})
        with jax.default_matmul_precision("highest"):  # As in `predict`.
            return accelerated(plain, Target(device.platform))(pixels / np.float32(255))  # type: ignore[return-value]

    options = settings.compiler_options(device.platform, one_core=True)
    arguments = weights, np.zeros(shape, np.uint8)
    with jax.default_device(device):
        program = programs.compiled((spec, size), jax.jit(extract), arguments, options, [device])
    return lambda pixels: np.asarray(program(weights, pixels))
