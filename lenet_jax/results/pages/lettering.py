"""Choosing a font for a class name in a picture, so that it never shows as empty boxes."""

import unicodedata
from functools import cache
from typing import Any

from PIL import ImageFont

SIZE = 15
# Fonts with wide coverage on Linux, Windows and macOS. Pillow looks for them in the system's font folders.
SYSTEM_FONTS = (
    "DejaVuSans.ttf",
    "NotoSansCJK-Regular.ttc",
    "wqy-zenhei.ttc",
    "arial.ttf",
    "msyh.ttc",
    "malgun.ttf",
    "Arial Unicode.ttf",
)


@cache
def plain_font() -> Any:
    """Pillow's own font, which has little beyond ASCII."""
    return ImageFont.load_default(SIZE)


def lettered(text: str) -> tuple[str, Any]:
    """The text and a font that has all of it. Failing that, its characters beyond ASCII are spelled like [U+732B]."""
    text = unicodedata.normalize("NFC", text)
    if text.isprintable() and not text.isascii():
        for font in filter(None, map(_system_font, SYSTEM_FONTS)):
            if all(_draws(font, character) for character in text):
                return text, font
    return "".join(c if c.isascii() and c.isprintable() else f"[U+{ord(c):04X}]" for c in text), plain_font()


@cache
def _system_font(name: str) -> ImageFont.FreeTypeFont | None:
    try:
        return ImageFont.truetype(name, SIZE)
    except OSError:
        return None


def _draws(font: ImageFont.FreeTypeFont, character: str) -> bool:
    # The basic layout would write Arabic and Hebrew backwards.
    if unicodedata.bidirectional(character) in ("R", "AL") and font.layout_engine != ImageFont.Layout.RAQM:
        return False
    return bytes(font.getmask(character)) != bytes(font.getmask("\U0010ffff"))
