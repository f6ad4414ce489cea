"""The data of the benchmarks. Each set is written once into the work folder."""

import gzip
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.processes import ROOT
from lenet_jax.files import replacing

CLASSES = 10


def mnist(work: Path) -> Path:
    """MNIST as uncompressed arrays, which is the quickest form for a peer to read."""
    path = work / "mnist.npz"
    if not path.exists():
        arrays = {}
        for split, prefix in (("train", "train"), ("test", "t10k")):
            arrays[f"x_{split}"] = _idx(f"{prefix}-images-idx3", header=16).reshape(-1, 28, 28, 1)
            arrays[f"y_{split}"] = _idx(f"{prefix}-labels-idx1", header=8)
        _save(path, arrays)
    return path


def mnist_png(work: Path, train: int, test: int) -> Path:
    """The first images of MNIST as `{training,testing}/LABEL/INDEX.png`."""
    path = work / f"mnist_png_{train}_{test}"
    if not path.exists():
        scratch = path.with_suffix(".part")
        with np.load(mnist(work)) as arrays:
            for split, name, count in (("train", "training", train), ("test", "testing", test)):
                for label in range(CLASSES):
                    (scratch / name / str(label)).mkdir(parents=True, exist_ok=True)
                images, labels = arrays[f"x_{split}"][:count, :, :, 0], arrays[f"y_{split}"]
                for index, image in enumerate(images):
                    Image.fromarray(image).save(scratch / name / str(labels[index]) / f"{index}.png")
        scratch.rename(path)
    return path


def textures(work: Path, size: int, train: int) -> Path:
    """Colour images of noise over a faint 4x4 tile for each class, which any network can learn."""
    path = work / f"textures_{size}_{train}.npz"
    if not path.exists():
        random = np.random.default_rng(0)
        patterns = np.tile(random.integers(0, 64, (CLASSES, 4, 4, 3), np.uint8), (1, size // 4, size // 4, 1))
        arrays = {}
        for split, count in (("train", train), ("test", 250)):
            images = random.integers(0, 192, (count, size, size, 3), np.uint8)
            for label, pattern in enumerate(patterns):
                images[label::CLASSES] += pattern
            arrays[f"x_{split}"], arrays[f"y_{split}"] = images, np.arange(count) % CLASSES
        _save(path, arrays)
    return path


def _idx(name: str, header: int) -> np.ndarray:
    packed = (ROOT / "lenet_jax" / "data" / "mnist" / f"{name}-ubyte.gz").read_bytes()
    return np.frombuffer(gzip.decompress(packed), np.uint8, offset=header)


def _save(path: Path, arrays: dict[str, np.ndarray]) -> None:
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)
