"""The files that the runs in `version1_folders/` were trained on. Never change what these functions give."""

import numpy as np
from PIL import Image

from tests.data.samples import encoded
from tests.data.scenes import digits


def _named(make, suffix):
    images, labels = digits(40, below=2)
    return {f"{labels[n // 2]}/patient{n // 4}/{n}.{suffix}": make(images[n // 2] // (1 + n % 2), n) for n in range(80)}


def _paged(image, _):
    return encoded(Image.fromarray(image), "TIFF", save_all=True, append_images=[Image.fromarray(255 - image)])


FILES = {
    # Mixed sizes, near copies and many subfolders, all of which a new run treats differently.
    "wide": lambda: _named(lambda image, n: encoded(np.pad(image[::4, ::4], [(0, 0), (0, 10 + n % 5)])), "png"),
    "faint": lambda: _named(lambda image, _: encoded(image[::4, ::4] * np.uint16(16)), "png"),
    "paged": lambda: _named(lambda image, n: _paged(image[::4, ::4], n), "tif"),
}
