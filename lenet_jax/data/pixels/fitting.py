"""Many images at a time, from files or arrays, brought to one shape."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from lenet_jax.config.shapes import Shape
from lenet_jax.data.pixels.arrays import as_bytes
from lenet_jax.data.scratch import PIECE_BYTES
from lenet_jax.errors import UserError

if TYPE_CHECKING:
    from PIL.Image import Image

    from lenet_jax.config.data import Fit

CleanUp = Callable[["Image"], tuple["Image", object]]
"""Takes a full-size upright picture in mode `L` or `RGB`. Gives the picture to fit, and a remark to hand back.

It may raise `UserError` to refuse a picture. It and its remarks must pickle, because it may run in another process.
"""

Payload = str | bytes | UserError  # A file's path, its content, or why it could not be fetched.

# A JPEG is decoded alike for any size up to this, so that its identity, and so its split, is not moved by `data.size`.
_DECODED_SIDE = 256
_READ_BYTES = os.O_RDONLY | getattr(os, "O_BINARY", 0)


@dataclass
class Fitted:
    """Images of one shape. A row with an entry in `errors` is black."""

    pixels: np.ndarray  # uint8 [count, height, width, channels]
    hashes: np.ndarray  # uint64 [count]: of each image before it was fitted
    originals: np.ndarray  # int32 [count, 3]: the shape of each before it was fitted
    errors: dict[int, UserError] = field(default_factory=dict)
    remarks: dict[int, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Fitter:
    """Brings images to `shape`. Pillow is imported only if something needs it."""

    shape: Shape
    fit: "Fit"
    clean_up: CleanUp | None = None

    def files(self, payloads: Sequence[Payload]) -> Fitted:
        """Decode and fit image files."""
        from lenet_jax.data.pixels.decode import decode
        from lenet_jax.data.pixels.png import grey_stack

        contents = list(map(_content, payloads))
        if self.clean_up is None and (images := grey_stack(contents, self.shape)) is not None:
            return self._bytes(images)
        side = None if self.clean_up else max(_DECODED_SIDE, self.shape.height, self.shape.width)

        def fetch(index: int) -> "Image":
            if isinstance(content := contents[index], UserError):
                raise content
            return decode(content, side)

        return self._pictures(len(contents), fetch)

    def arrays(self, images: np.ndarray, white: int) -> Iterator[Fitted]:
        """Fit [count, height, width, channels] of any type, a piece at a time."""
        return map(self._bytes, as_bytes(images, white, max(1, PIECE_BYTES // self.shape.size)))

    def _bytes(self, images: np.ndarray) -> Fitted:
        if images.shape[1:] == self.shape and self.clean_up is None:
            images = np.ascontiguousarray(images)
            hashes = b"".join([hashlib.sha256(image).digest()[:8] for image in images.reshape(len(images), -1)])
            return Fitted(images, np.frombuffer(hashes, "<u8"), np.full((len(images), 3), self.shape, np.int32))

        from lenet_jax.data.pixels.decode import as_picture, flatten

        return self._pictures(len(images), lambda index: flatten(as_picture(images[index])))

    def _pictures(self, count: int, fetch: Callable[[int], "Image"]) -> Fitted:
        from lenet_jax.data.pixels.decode import fit_picture

        rows, errors, remarks = [], {}, {}
        for index in range(count):
            try:
                picture = fetch(index)
                samples, (width, height) = picture.tobytes(), picture.size
                essence = _without_false_colour(samples) if picture.mode == "RGB" else samples
                original = (height, width, len(essence) // (height * width))
                ready = picture
                if self.clean_up:
                    ready, remarks[index] = self.clean_up(picture.copy())
                ready = fit_picture(ready, self.shape, self.fit)
                pixels = samples if ready is picture else ready.tobytes()
                rows.append((pixels, hashlib.sha256(essence).digest()[:8], original))
            except UserError as error:
                errors[index] = error.with_traceback(None)
                rows.append((bytes(self.shape.size), bytes(8), (0, 0, 0)))
        images, hashes, originals = zip(*rows, strict=True)
        return Fitted(
            np.frombuffer(b"".join(images), np.uint8).reshape(count, *self.shape),
            np.frombuffer(b"".join(hashes), "<u8"),
            np.array(originals, np.int32),
            errors,
            remarks,
        )


def _without_false_colour(samples: bytes) -> bytes:
    """One channel of a grey picture that was saved as RGB; all three of any other."""
    red = samples[0::3]
    return red if red == samples[1::3] and red == samples[2::3] else samples


def _content(payload: Payload) -> bytes | UserError:
    if not isinstance(payload, str):
        return payload
    try:
        # A file object would take a third as long as decoding a small picture.
        file = os.open(payload, _READ_BYTES)
        try:
            content = []
            while piece := os.read(file, 2**16):
                content.append(piece)
            return b"".join(content)
        finally:
            os.close(file)
    except OSError as error:
        return UserError(f"it cannot be opened ({error.strerror})")
