"""Finding the tokens that show writing.

SigLIP2 reads, and a few words on a sign can decide its embedding. Letters look alike in early blocks and draw no
attention until later ones, so merging would blur them. A linear probe, fitted on pictures made here, protects them.
"""

import numpy as np
from PIL import Image, ImageDraw

from whichnext.services.feature_extraction.vit.tower import SIDE, Linear
from whichnext.shared.arrays import Array

_WORDS = (
    "Fresh Market OPEN daily Garden 1924 HOTEL quick Station brown COFFEE Jumps River BAKERY lazy Volume SALE "
    "Express MUSEUM with Spring Number THEATRE family Works"
)
_LINES = 4
_RIDGE = 1.0  # as a share of the features' mean variance


def written_on(picture: Image.Image, seed: int) -> tuple[Array, Array]:
    """The pixels with lines of words in several sizes, slants and shades, and [SIDE, SIDE] of where those are."""
    random = np.random.RandomState(seed)
    picture, covered = picture.convert("RGB").resize((SIDE, SIDE)), Image.new("L", (SIDE, SIDE))
    for line in range(_LINES):
        ink, box = Image.new("L", picture.size), Image.new("L", picture.size)
        corner = random.randint(SIDE // 3), line * SIDE // _LINES + random.randint(24)
        words, size = " ".join(random.choice(_WORDS.split(), 2)), random.randint(10, 28)
        ImageDraw.Draw(ink).text(corner, words, 255, font_size=size, stroke_width=random.uniform(0, size / 30))
        box.paste(255, ink.getbbox())
        is_dark = np.asarray(picture.crop(ink.getbbox())).mean() < 128
        slant = random.normal(0, 5)
        ink, box = (layer.rotate(slant, Image.Resampling.BILINEAR) for layer in (ink, box))
        picture.paste(tuple((random.randint(70, size=3) + 185 * is_dark).tolist()), mask=ink)
        covered.paste(255, mask=box)
    if seed % 2:
        picture = picture.convert("L").convert("RGB")
    return np.asarray(picture, np.float32), np.asarray(covered) > 127


def probe(tokens: Array, covered: Array) -> Linear:
    """From tokens [pictures, patches, width] and their pictures' `covered`: about 1 for writing and 0 for the rest."""
    grid = round(tokens.shape[1] ** 0.5)
    shares = covered.reshape(-1, grid, SIDE // grid, grid, SIDE // grid).mean(axis=(2, 4)).ravel()
    wanted, features = np.minimum(2 * shares, 1), tokens.reshape(len(shares), -1)
    mean = features.mean(axis=0)
    centred = features - mean
    scatter = centred.T @ centred
    weight = np.linalg.solve(scatter + _RIDGE * scatter.diagonal().mean() * np.eye(len(mean)), centred.T @ wanted)
    return Linear(weight[None], np.array([wanted.mean() - weight @ mean]))
