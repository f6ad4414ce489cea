"""Seeded pictures for the tests of groups and of the decoder."""

import gzip
from pathlib import Path

import numpy as np
from PIL import Image

import lenet_jax
from tests.data.samples import encoded


def scenes(count, seed=0, size=(64, 48)):
    """Smooth colour pictures, each like no other."""
    coarse = np.random.default_rng(seed).integers(0, 256, (count, 6, 8, 3), np.uint8)
    return [Image.fromarray(each).resize(size, Image.Resampling.BICUBIC) for each in coarse]


def with_copies(pictures, folder=""):
    """Files in two classes that cannot be learned: each picture, and three near copies. A name starts `CLASS/N_`."""
    files = {}
    for number, picture in enumerate(pictures):
        start = f"{folder}{'ab'[number % 2]}/{number}_"
        files[f"{start}original.png"] = encoded(picture)
        files[f"{start}saved.jpg"] = encoded(picture, "JPEG", quality=70)
        files[f"{start}small.jpg"] = encoded(picture.resize((40, 30)), "JPEG")
        files[f"{start}bright.jpg"] = encoded(picture.point(lambda value: value * 1.1), "JPEG")
    return files


def patients(count, slices=4, name="{label}/patient{patient}/{slice}.png"):
    """Files whose class cannot be learned, but whose patient can. They are too noisy to be near copies."""
    random, files = np.random.default_rng(0), {}
    for patient in range(count):
        tissue = random.integers(0, 128, (12, 12), np.uint8)
        for number in range(slices):
            image = tissue + random.integers(0, 128, (12, 12), np.uint8)
            files[name.format(label="ab"[patient % 2], patient=patient, slice=number)] = encoded(image)
    return files


def digits(count, below=10):
    """The first of MNIST's training images whose labels are `below`, and those labels."""
    folder = Path(lenet_jax.__file__).parent / "data/mnist"
    with (
        gzip.open(folder / "train-images-idx3-ubyte.gz") as images,
        gzip.open(folder / "train-labels-idx1-ubyte.gz") as file,
    ):
        labels = np.frombuffer(file.read(), np.uint8, offset=8)
        rows = np.flatnonzero(labels < below)[:count]
        pixels = np.frombuffer(images.read(16 + 784 * (int(rows[-1]) + 1)), np.uint8, offset=16)
    return pixels.reshape(-1, 28, 28)[rows], labels[rows]
