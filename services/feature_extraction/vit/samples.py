"""Fixed inputs for calibration, so that a compiled graph never depends on anyone's pool."""

from importlib.metadata import distribution

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from whichnext.services.feature_extraction.vit.compiler import Samples
from whichnext.services.feature_extraction.vit.tower import SIDE
from whichnext.services.feature_extraction.vit.writing import written_on

CALIBRATION_TEXTS = [
    "this is a photo of a cat.",
    "a photo of scratches on a steel surface.",
    "this is a photo of class 7.",
    "an aerial view of a river, a forest and a parking lot",
    "x",
    "ein foto von einem roten fahrrad, 自転車",
]
CHECK_TEXTS = ["this is a photo of a kitchen.", "a close-up of a cracked tile."]


def pictures() -> Samples:
    """Cuts of the two photographs that scikit-learn ships, a drawing and a texture."""
    shipped = distribution("scikit-learn")  # importing it would take a second
    temple, flower = (
        Image.open(str(shipped.locate_file(f"sklearn/datasets/images/{name}.jpg"))) for name in ("china", "flower")
    )
    drawing = Image.new("RGB", (SIDE, SIDE), "white")
    pen = ImageDraw.Draw(drawing)
    pen.ellipse((60, 40, 170, 150), fill="navy", outline="black", width=3)
    pen.text((40, 170), "Label 42", fill="black", font_size=30)
    grain = Image.fromarray(np.random.RandomState(0).normal(90, 15, (100, 100)).astype(np.uint8))
    calibration = [
        temple,
        flower,
        ImageOps.grayscale(temple.crop((40, 20, 380, 360))),
        temple.crop((400, 250, 640, 427)),
        drawing,
        grain,
    ]
    check = [ImageOps.mirror(flower.crop((150, 60, 480, 400))), temple.crop((0, 100, 420, 427))]
    calibration_pixels, check_pixels = (
        [np.asarray(image.convert("RGB").resize((SIDE, SIDE)), np.float32) for image in images]
        for images in (calibration, check)
    )
    grounds = [*calibration[:4], grain, ImageOps.flip(temple.crop((100, 100, 330, 330)))]
    return Samples(calibration_pixels, check_pixels, [written_on(image, seed) for seed, image in enumerate(grounds)])
