"""The one decoder: from a file's bytes to an upright picture, and from that to a network's size."""

import io
import re
import warnings
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from lenet_jax.config.shapes import Shape
from lenet_jax.data.limits import MAX_PIXELS
from lenet_jax.data.pixels.png import plain_png
from lenet_jax.errors import UserError, import_extra

if TYPE_CHECKING:
    from lenet_jax.config.data import Fit

# Pillow knows many more, and hands some of them to other programs.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "JPEG2000", "AVIF", "HEIF")
_HEIC_START = re.compile(rb"....ftyp(hei|hev|mif1|msf1)", re.DOTALL)
_TOO_LARGE = f"it is past the limit of {MAX_PIXELS:,} pixels"
_LIGHT = 192


class MissingDecoderError(UserError):
    """A sound file that needs an extra. It is never skipped as unreadable."""


def decode(content: bytes, at_least: int | None = None) -> Image.Image:
    """An upright, opaque picture in mode `L` or `RGB`. A JPEG is shrunk while decoding, to `at_least` a side."""
    if not content:
        raise UserError("the file is empty")
    if _HEIC_START.match(content):
        try:
            import_extra("pillow_heif", "heic", "A HEIC image").register_heif_opener()
        except UserError as error:
            raise MissingDecoderError(str(error)) from None
    try:
        return plain_png(content) or _decode(content, at_least)
    except UserError:
        raise
    except UnidentifiedImageError:
        found = "a web page or other markup, " if content.lstrip().startswith(b"<") else ""
        raise UserError(f"it is {found}not an image in a known format") from None
    except Image.DecompressionBombError:
        raise UserError(_TOO_LARGE) from None
    except Exception as error:  # Pillow's decoders raise almost anything on a damaged file.
        raise UserError(f"it is damaged or cut short ({error})") from None


def _decode(content: bytes, at_least: int | None) -> Image.Image:
    if not content.startswith((b"\x89PNG", b"\xff\xd8")):
        Image.init()
    Image.preinit()
    with warnings.catch_warnings(action="ignore"):  # About size and odd metadata; size is checked here.
        picture = Image.open(io.BytesIO(content), formats=[name for name in _FORMATS if name in Image.OPEN])
        if at_least and min(picture.size) >= 2 * at_least:
            picture.draft(None, (at_least, at_least))
        if picture.width * picture.height > MAX_PIXELS:
            raise UserError(_TOO_LARGE)
        ImageOps.exif_transpose(picture, in_place=True)
        return flatten(picture)


def as_picture(pixels: np.ndarray) -> Image.Image:
    """The picture that uint8 [height, width, channels] holds."""
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def flatten(picture: Image.Image) -> Image.Image:
    """A picture of any mode in `L` or `RGB`."""
    if picture.mode.startswith(("I", "F")):
        picture = _eight_bits(picture)
    if picture.has_transparency_data:
        return _on_paper(picture.convert("RGBA"))
    return picture if picture.mode in ("L", "RGB") else picture.convert("RGB")


def _eight_bits(picture: Image.Image) -> Image.Image:
    samples = np.asarray(picture)
    if picture.mode.startswith("I;16") or (picture.mode, picture.format) == ("I", "PPM"):
        white = 65535
    elif not samples.min() >= 0:
        raise UserError("it has samples that are negative or not numbers, so black and white are unknown")
    else:  # 32-bit files do not say what white is.
        white = next((level for level in (1, 255, 65535) if samples.max() <= level), 2**31 - 1)
    result = Image.fromarray((samples * np.float32(255 / white)).round().clip(0, 255).astype(np.uint8))
    if "transparency" in picture.info:
        result.putalpha(Image.fromarray(samples != picture.info["transparency"]))
    return result


def _on_paper(picture: Image.Image) -> Image.Image:
    """Put a picture on white, or on black if white would swallow it."""
    alpha = picture.getchannel("A")
    if alpha.getextrema() == (255, 255):
        return picture.convert("RGB")
    shades = picture.convert("L").histogram(mask=alpha)
    light, dark = sum(shades[_LIGHT:]), sum(shades[:_LIGHT])
    # A mostly opaque light picture with dark marks is ink on paper, and not a light stroke.
    vanishes = light > dark and (not dark or 2 * (light + dark) < picture.width * picture.height)
    paper = Image.new("RGB", picture.size, "black" if vanishes else "white")
    paper.paste(picture, mask=alpha)
    return paper


def fit_picture(picture: Image.Image, shape: Shape, fit: "Fit") -> Image.Image:
    """Bring an `L` or `RGB` picture to a shape: crop its middle, pad it with black, or stretch it. Bilinear."""
    mode, size = "L" if shape.channels == 1 else "RGB", (shape.width, shape.height)
    if picture.mode != mode:
        picture = picture.convert(mode)
    if picture.size == size:
        return picture
    if fit == "crop":
        return ImageOps.fit(picture, size, Image.Resampling.BILINEAR)
    if fit == "stretch":
        return picture.resize(size, Image.Resampling.BILINEAR)
    # `ImageOps.pad` fails on a sliver whose short side rounds to nothing.
    ratio = min(shape.width / picture.width, shape.height / picture.height)
    width, height = (max(1, round(side * ratio)) for side in picture.size)
    canvas = Image.new(mode, size)
    corner = round((shape.width - width) / 2), round((shape.height - height) / 2)
    canvas.paste(picture.resize((width, height), Image.Resampling.BILINEAR), corner)
    return canvas
