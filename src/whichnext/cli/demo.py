"""A small real set for trying the service out."""

from pathlib import Path

import numpy as np
from PIL import Image

from whichnext.shared.files import whole_file

CLASSES = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
COUNT = 600


def write(folder: Path) -> Path:
    """UCI's handwritten digits (Alpaydin and Kaynak, 1998), as scikit-learn ships them."""
    from sklearn.datasets import load_digits

    for index, ink in enumerate(load_digits().images[:COUNT]):
        path = folder / f"digit-{index:03}.png"
        if not path.exists():
            digit = Image.fromarray(np.pad(255 - ink * 255 / 16, 1, constant_values=255).astype(np.uint8))
            with whole_file(path, durable=False) as file:
                digit.resize((160, 160), Image.Resampling.BICUBIC).save(file, "PNG")
    return folder
