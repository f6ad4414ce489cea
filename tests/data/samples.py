"""Small data sets, written without any of the code under test."""

import io
import struct
import tarfile
import zipfile
from types import SimpleNamespace

import numpy as np
from PIL import Image

from lenet_jax.config.data import DataSpec, Preprocessing
from lenet_jax.data import formats
from lenet_jax.data.load import load_dataset
from lenet_jax.data.readers.source import Options
from lenet_jax.inference.classifier import Classifier
from lenet_jax.progress import untracked

UNSPLIT = {"validation": 0, "test": 0}


def noise(count, shape=(8, 8), seed=0):
    return np.random.default_rng(seed).integers(0, 256, (count, *shape), np.uint8)


def encoded(image, kind="PNG", **options):
    buffer = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(buffer, kind, **options)
    return buffer.getvalue()


def pictures(counts, shape=(8, 8), seed=0):
    """`{"cat": 2}` gives the contents of `cat/0.png` and `cat/1.png`."""
    names = [f"{folder}/{index}.png" for folder, count in counts.items() for index in range(count)]
    return dict(zip(names, map(encoded, noise(len(names), shape, seed)), strict=True))


def write(path, files):
    """Write files as a folder, a zip or a tar, by the path's suffix."""
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    elif ".tar" in path.suffixes:
        with tarfile.open(path, "w" if path.suffix == ".tar" else f"w:{path.suffix[1:]}") as archive:
            for name, content in files.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    else:
        for name, content in files.items():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).write_bytes(content)
    return path


def idx_bytes(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.astype(np.uint8).tobytes()


def idx_files(prefix, images, labels):
    return {f"{prefix}-images-idx3-ubyte": idx_bytes(images), f"{prefix}-labels-idx1-ubyte": idx_bytes(labels)}


def load(path, name="folder", **keys):
    return load_dataset(DataSpec(name=name, path=str(path), **keys))


def source(path, name="folder", **options):
    """What the reader finds, before any image is decoded."""
    with formats.opened(formats.list_data(path, name), Options(name, **options), untracked) as found:
        return found


def blocks(path, name="folder", **options):
    return source(path, name, **options).blocks


def labels_of(path, name="folder", **options):
    """Each image file's split and label, by its name."""
    found = blocks(path, name, **options)
    return {
        file.name: (str(each.part), label)
        for each in found
        for file, label in zip(each.images, each.labels, strict=True)
    }


def load_arrays(arrays, **keys):
    return load_dataset(DataSpec(name="arrays", **keys), arrays=arrays)


def contents(dataset, split="train"):
    """A split's pixels and class names, in an order that does not depend on the source."""
    split = dataset.splits[split]
    return pairs(split.images(), [dataset.classes[label] for label in split.labels])


def pairs(images, labels):
    return sorted((image.tobytes(), str(label)) for image, label in zip(images, labels, strict=True))


def classifier(side=8, channels=1, classes=("0", "1", "2"), fit="crop"):
    """One whose network keeps what it is shown in `seen`, and always answers the first class."""
    ones, seen = (1.0,) * channels, []
    by = Preprocessing(height=side, width=side, channels=channels, fit=fit, scale=ones, offset=ones, cleanup="none")
    made = Classifier(SimpleNamespace(preprocessing=by, classes=classes))
    made.seen, made.scorer = seen, lambda images: seen.extend(images) or np.zeros((len(images), len(classes)))
    return made
