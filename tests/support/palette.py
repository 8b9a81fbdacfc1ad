"""An instant encoder that sees colours and reads their names, and pictures for it to look at."""

import io
import threading

import numpy as np
from PIL import Image, ImageColor

from whichnext.services.feature_extraction.encoder import EncoderKind
from whichnext.shared.arrays import unit
from whichnext.shared.contracts.extraction import EncoderInfo, View


class Palette:
    def __init__(self, identity, side):
        self.identity = identity
        self.side = side
        self.encoded = 0
        self.open = threading.Event()
        self.open.set()

    @property
    def info(self):
        meaning = View(name="colour", size=4, kind="meaning", reads_names=True)
        return EncoderInfo(
            identity=self.identity, views=[meaning, View(name="layout", size=3 * self.side**2, kind="texture")]
        )

    def encode(self, image):
        self.open.wait(30)
        self.encoded += 1
        pixels = np.asarray(image.convert("RGB").resize((self.side, self.side), Image.Resampling.BOX)) / 255
        return np.r_[pixels.mean(axis=(0, 1)), 0.1, pixels.ravel()]

    def encode_names(self, names):
        return unit(
            np.array([[*ImageColor.getrgb(name if name in ImageColor.colormap else "grey"), 25.0] for name in names])
        )


PALETTE = Palette("palette.1", 4)
KIND = EncoderKind("Colours.", lambda _: PALETTE)
KINDS = {"palette": KIND, "coarse": EncoderKind("Fewer colours.", lambda _: Palette("coarse.1", 2))}

_seeds = iter(range(10**6, 10**7))


def encoded(image, kind="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def picture(colour, seed=None, kind="PNG"):
    """Mostly one colour. Without a seed, bytes that no other test has used."""
    random = np.random.default_rng(next(_seeds) if seed is None else seed)
    pixels = 0.75 * np.array(ImageColor.getrgb(colour)) + random.uniform(0, 60, (4, 4, 3))
    return encoded(Image.fromarray(pixels.astype(np.uint8)).resize((32, 32)), kind)


def pictures(each=8, colours=("red", "green", "blue")):
    return {f"{colour}/{index}.png": picture(colour) for colour in colours for index in range(each)}


def blobs(each=20, classes="abc", dimensions=12, seed=0, spread=0.4):
    """Ids such as `a/3`, and vectors in one cloud for each class."""
    centres = np.random.default_rng(0).normal(size=(len(classes), dimensions))
    noise = np.random.default_rng(seed + 1).normal(size=(len(classes), each, dimensions))
    ids = [f"{name}/{index}" for name in classes for index in range(each)]
    return ids, (centres[:, None] + spread * noise).reshape(-1, dimensions).astype(np.float32)


def truth(image_id):
    return image_id.split("/")[0]


def tagged(count, shares=(0.4, 0.4, 0.4), seed=0):
    """Ids such as `a+c/3`, and vectors that hold one direction for each of their tags."""
    random = np.random.default_rng(seed)
    present = random.random((count, len(shares))) < shares
    vectors = 1 + present @ random.normal(size=(len(shares), 16)) + 0.2 * random.normal(size=(count, 16))
    return [f"{'+'.join(np.array(list('abc'))[row])}/{index}" for index, row in enumerate(present)], vectors


def tags_of(image_id):
    return [name for name in truth(image_id).split("+") if name]
