import io

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageDraw

from tests.support.files import png, scene, turned_jpeg
from tests.support.palette import encoded
from whichnext.shared.decoding import browser_type, decode
from whichnext.shared.errors import BadImage

GREY = np.asarray(scene().convert("L")).astype(np.int64)
GREY[0, 0], GREY[0, 1] = 0, 255


def distance(data, expected):
    expected = np.asarray(expected, float)
    found = decode(data, 672).convert("RGB" if expected.ndim == 3 else "L")
    return np.abs(np.asarray(found) - expected).mean()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "GIF", "BMP", "PPM", "JPEG2000"])
def test_every_format_gives_the_same_picture(kind):
    assert distance(encoded(scene(), kind), scene()) < 6


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_comes_out_upright(kind, orientation):
    assert distance(turned_jpeg(orientation, kind), scene()) < 6


@pytest.mark.parametrize(
    ("mode", "kind"), [("CMYK", "JPEG"), ("CMYK", "TIFF"), ("LAB", "TIFF"), ("P", "PNG"), ("YCbCr", "TIFF")]
)
def test_other_colour_modes(mode, kind):
    assert distance(encoded(scene().convert(mode, palette=Image.Palette.ADAPTIVE), kind), scene()) < 6


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
@pytest.mark.parametrize(("black", "white"), [(0, 65535), (0, 4095), (0, 1023), (0, 255), (29000, 30000)])
def test_sixteen_bit_grey_keeps_its_contrast(kind, black, white):
    assert (
        distance(encoded(Image.fromarray((black + GREY * (white - black) // 255).astype(np.uint16)), kind), GREY) < 1.5
    )


@pytest.mark.parametrize("pixels", [GREY / 255, GREY * 3.7 - 400, np.where(GREY == 0, np.nan, GREY / 255)])
def test_float_pixels(pixels):
    assert distance(encoded(Image.fromarray(pixels.astype(np.float32)), "TIFF"), GREY) < 1.5


@pytest.mark.parametrize(("white", "tolerance"), [(65535, 1), (4095, 9)])
def test_sixteen_bit_colour(white, tolerance):
    rows = (np.asarray(scene()).astype(int) * white // 255).astype(">u2")
    assert distance(png(120, 80, 16, 2, [row.tobytes() for row in rows]), scene()) < tolerance


@pytest.mark.parametrize(("ink", "ground"), [("black", "white"), ("white", "black")])
@pytest.mark.parametrize("mode", ["RGBA", "LA"])
def test_shapes_on_transparency_stay_visible(ink, ground, mode):
    clear, flat = Image.new("RGBA", (64, 64), (0, 0, 0, 0)), Image.new("RGB", (64, 64), ground)
    for image in (clear, flat):
        ImageDraw.Draw(image).ellipse((10, 10, 40, 50), ink)
    assert distance(encoded(clear.convert(mode)), flat) == 0


def test_the_first_frame_counts():
    for kind in ("TIFF", "GIF", "PNG"):
        data = encoded(scene(), kind, save_all=True, append_images=[Image.new("RGB", scene().size)])
        assert distance(data, scene()) < 6


def test_a_broken_or_unfitting_colour_profile_is_ignored():
    for profile in (b"junk", ImageCms.ImageCmsProfile(ImageCms.createProfile("LAB")).tobytes()):
        assert distance(encoded(scene(), icc_profile=profile), scene()) == 0


def test_a_200_megapixel_photo_is_admitted_and_shrunk():
    image = decode(encoded(Image.new("L", (16320, 12240), 90), "JPEG"), 672)
    assert (image.size, image.getpixel((5, 5))) == ((1020, 765), 90)


def test_only_plain_files_go_to_a_browser_as_they_are():
    assert browser_type(turned_jpeg(1)) == "image/jpeg"
    assert [
        browser_type(data) for data in (turned_jpeg(6), encoded(scene(), "HEIF"), encoded(scene().convert("I;16")))
    ] == [None] * 3


def test_damaged_files_decode_or_are_bad_images_and_nothing_else():
    random, refused = np.random.default_rng(0), 0
    for kind in ("JPEG", "PNG", "WEBP", "TIFF", "GIF", "BMP", "HEIF", "AVIF"):
        whole = encoded(scene(), kind)
        with pytest.raises(BadImage):
            decode(whole[: len(whole) // 2], 672)
        for _ in range(15):
            data = np.frombuffer(whole, np.uint8).copy()
            data[random.integers(len(data), size=8)] = random.integers(256, size=8)
            try:
                assert decode(data.tobytes(), 672).mode in ("L", "RGB")
            except BadImage:
                refused += 1
    assert refused > 10


def test_formats_that_start_other_programs_are_refused():
    buffer = io.BytesIO()
    scene().save(buffer, "EPS")
    with pytest.raises(BadImage, match="Not a readable image"):
        decode(buffer.getvalue(), 672)
