"""A short cut through the plainest PNG files, where Pillow spends longer on the header than on the pixels."""

import struct
import zlib
from collections.abc import Iterable

import numpy as np
from PIL import Image

from lenet_jax.config.shapes import Pair, Shape

_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
_END = b"\0\0\0\0IEND\xaeB`\x82"
_MODES = {b"\x08\0\0\0\0": "L", b"\x08\x02\0\0\0": "RGB"}  # Eight bits, not interlaced.
_HEADER = struct.Struct(">II5sII4s")  # The rest of IHDR, and the start of the next chunk.
_PIXELS_AT = len(_START) + _HEADER.size
_MAX_SIDE = 256


def plain_png(content: bytes) -> Image.Image | None:
    """Decode a plain PNG. Any other file gives `None`."""
    if plain := _parts(content):
        mode, size, packed = plain
        return Image.frombytes(mode, size, packed, "zip", mode)
    return None


def grey_stack(contents: Iterable[object], shape: Shape) -> np.ndarray | None:
    """Decode plain, grey PNGs of this shape as one tall picture, in half the time. `None` unless all are such."""
    height, width, channels = shape
    size, rows = height * (width + 1), []  # Each row starts with a byte that names its filter.
    try:
        for content in contents:
            plain = _parts(content) if channels == 1 and isinstance(content, bytes) else None
            if not plain or plain[:2] != ("L", (width, height)):
                return None
            rows.append(zlib.decompressobj().decompress(plain[2], size + 1))
            if len(rows[-1]) != size:
                return None
        # A filter refers to the row above, so each picture gets the row of zeros that it expects there.
        packed = zlib.compress(bytes(width + 1).join([b"", *rows]), level=0)
        tall = Image.frombytes("L", (width, len(rows) * (height + 1)), packed, "zip", "L")
    except (zlib.error, ValueError):
        return None
    return np.asarray(tall).reshape(len(rows), height + 1, width, 1)[:, 1:]


def _parts(content: bytes) -> tuple[str, Pair, bytes] | None:
    """The mode, size and packed pixels of a small, sound PNG that has a header, one block of pixels and no more."""
    if len(content) < _PIXELS_AT or not content.startswith(_START):
        return None
    width, height, kind, header_sum, length, chunk = _HEADER.unpack_from(content, len(_START))
    end = _PIXELS_AT + length
    if (
        kind not in _MODES
        or chunk != b"IDAT"
        or not (0 < width <= _MAX_SIDE and 0 < height <= _MAX_SIDE)
        or zlib.crc32(content[12:29]) != header_sum
        or content[end:] != zlib.crc32(content[_PIXELS_AT - 4 : end]).to_bytes(4) + _END
    ):
        return None
    return _MODES[kind], (width, height), content[_PIXELS_AT:end]
