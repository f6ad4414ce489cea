"""A short cut through the plainest PNG files, where Pillow spends longer on the header than on the pixels."""

import struct
import zlib

from PIL import Image

_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
_END = b"\0\0\0\0IEND\xaeB`\x82"
_MODES = {b"\x08\0\0\0\0": "L", b"\x08\x02\0\0\0": "RGB"}  # Eight bits, not interlaced.
_HEADER = struct.Struct(">II5sII4s")  # The rest of IHDR, and the start of the next chunk.
_PIXELS_AT = len(_START) + _HEADER.size
_MAX_SIDE = 256


def plain_png(content: bytes) -> Image.Image | None:
    """Decode a small, sound PNG that has a header, one block of pixels and nothing else. Otherwise `None`."""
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
    return Image.frombytes(_MODES[kind], (width, height), content[_PIXELS_AT:end], "zip", _MODES[kind])
