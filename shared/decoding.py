"""The one way from a file's bytes to an upright 8-bit picture."""

import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import numpy as np
import pillow_heif
from PIL import Image, ImageCms, ImageFile, ImageOps, ImageStat, UnidentifiedImageError

from whichnext.shared import limits
from whichnext.shared.errors import BadImage

# Pillow knows many more, but some of its readers start other programs or are barely maintained.
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "GIF", "BMP", "PPM", "JPEG2000")
SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".webp", ".avif", ".heic", ".heif", ".hif"),
    *(".tif", ".tiff", ".gif", ".bmp", ".ppm", ".pgm", ".pbm", ".pnm", ".jp2", ".j2k"),
}

_OVERSIZED_PIXELS = 30_000_000
_one_oversized = threading.Lock()

pillow_heif.register_heif_opener(thumbnails=False)
Image.MAX_IMAGE_PIXELS = limits.PIXELS
# `_opened` refuses these files itself.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
# Pillow warns of damaged metadata in ever new words, and Python would remember each.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.")


def check_size(size: int) -> None:
    if size > limits.FILE_BYTES:
        raise BadImage(
            f"The file has {size:,} bytes; the limit is {limits.FILE_BYTES // limits.MIB} MiB. Save it smaller."
        )


def is_image(start: bytes) -> bool:
    """Whether a file that starts with these 16 bytes claims to be in a known format."""
    Image.init()
    return any((accept := Image.OPEN[name][1]) and accept(start) is True for name in FORMATS)


def decode(data: bytes, min_side: int) -> Image.Image:
    """The first frame, upright and opaque, in mode L or sRGB.

    A large picture is shrunk by a whole factor, as far as both sides keep `min_side` pixels.
    """
    with _opened(data) as file:
        file.draft(None, (min_side, min_side))
        with _one_oversized if file.width * file.height > _OVERSIZED_PIXELS else nullcontext():
            # Pillow keeps only the high byte of 16-bit colour, and forgets that once it has loaded.
            deep_colour = file.mode in ("RGB", "RGBA") and any(";16" in str(t.args) for t in file.tile)
            ImageOps.exif_transpose(file, in_place=True)
            image = _shrunk(_blendable(file), min_side)
            if image is file:
                image = file.copy()
            profile = file.info.get("icc_profile")
            file.close()
            if image.mode in ("I", "F"):
                return _eight_bit_grey(image)
            return _srgb(_opaque(_brightened(image) if deep_colour else image), profile)


def upright_size(data: bytes) -> tuple[int, int]:
    """Width and height of what `decode` gives before any shrinking, from the header."""
    with _opened(data) as file:
        turned = file.format != "TIFF" and file.getexif().get(0x0112) in (5, 6, 7, 8)  # Pillow turns a TIFF's size
        return (file.height, file.width) if turned else file.size


def browser_type(data: bytes) -> str | None:
    """The media type, if every browser shows these very bytes as `decode` sees them."""
    with _opened(data) as file:
        plain = (
            file.format in ("JPEG", "PNG", "WEBP")
            and file.mode in ("RGB", "L")
            and not file.has_transparency_data
            and not any(";16" in str(tile.args) for tile in file.tile)
            and file.width * file.height <= _OVERSIZED_PIXELS
            and file.getexif().get(0x0112, 1) == 1
        )
        return file.get_format_mimetype() if plain else None


@contextmanager
def _opened(data: bytes) -> Iterator[ImageFile.ImageFile]:
    if not data:
        raise BadImage("The file is empty. Send it again.")
    check_size(len(data))
    too_many = f"The image has more pixels than the limit of {limits.PIXELS:,}. Scale it down."
    try:
        with Image.open(io.BytesIO(data), formats=FORMATS) as file:
            if file.width * file.height > limits.PIXELS:
                raise BadImage(too_many)
            if max(file.size) > limits.SIDE:
                raise BadImage(f"A side of the image is over the limit of {limits.SIDE:,} pixels. Cut it up.")
            yield file
    except BadImage:
        raise
    except Image.DecompressionBombError:
        raise BadImage(too_many) from None
    except MemoryError:
        raise BadImage("The server has too little memory to decode this image. Scale it down.") from None
    except UnidentifiedImageError:
        raise BadImage(f"Not a readable image. Use one of: {', '.join(FORMATS)}.") from None
    except Exception as error:  # Pillow's readers raise nearly every built-in type on damaged files.
        raise BadImage(f"The image is damaged or cut short ({error}). Send the whole file.") from error


def _blendable(image: Image.Image) -> Image.Image:
    """The picture in a mode whose pixels can be averaged."""
    if image.mode.startswith("I;16"):
        return image.convert("I")
    if image.mode in ("I", "F", "RGBA"):
        return image
    if image.has_transparency_data:
        return image.convert("RGBA")
    if image.mode in ("L", "RGB", "CMYK"):
        return image
    return image.convert("L" if image.mode == "1" else "RGB")


def _shrunk(image: Image.Image, min_side: int) -> Image.Image:
    factor = min(image.size) // min_side
    return image.reduce(factor) if factor > 1 else image


def _eight_bit_grey(image: Image.Image) -> Image.Image:
    """Scale by the bit depth in use, as 12-bit cameras write 16-bit files; stretch a narrow band."""
    pixels = np.asarray(image, dtype=np.float32)
    finite = pixels[np.isfinite(pixels)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    white = 1.0 if high <= 1 else 2.0 ** int(high).bit_length() - 1
    black = 0.0
    if low == high:
        white = max(white, 65535.0 if image.mode == "I" else 1.0)
    elif low < 0 or high - low < white / 4:
        black, white = low, high
    scaled = np.nan_to_num((pixels - black) * (255 / (white - black)))
    return Image.fromarray(np.rint(scaled.clip(0, 255)).astype(np.uint8))


def _brightened(image: Image.Image) -> Image.Image:
    """The bit-depth scaling of `_eight_bit_grey`, for colour."""
    pixels = np.array(image)
    pixels[..., :3] *= np.uint8(255 // (2 ** max(int(pixels[..., :3].max()).bit_length(), 1) - 1))
    return Image.fromarray(pixels)


def _opaque(image: Image.Image) -> Image.Image:
    """On white, or on black where white would hide what is drawn."""
    if image.mode != "RGBA":
        return image
    alpha = image.getchannel("A")
    drawn = ImageStat.Stat(image.convert("L"), alpha)
    light = drawn.count[0] > 0 and drawn.mean[0] > 225 and drawn.stddev[0] < 25
    flat = Image.new("RGB", image.size, "black" if light else "white")
    flat.paste(image, mask=alpha)
    return flat


def _srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if image.mode == "L":
        return image
    if profile:
        try:
            source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            if not ImageCms.getProfileDescription(source).startswith("sRGB"):
                target = ImageCms.createProfile("sRGB")
                image = ImageCms.profileToProfile(image, source, target, outputMode="RGB") or image
        except (OSError, ImageCms.PyCMSError):
            pass  # Viewers also show a picture whose profile is broken as if it had none.
    return image if image.mode == "RGB" else image.convert("RGB")
