"""Inputs made up from a seed."""

import numpy as np
from PIL import Image, ImageColor

COLOURS = ["red", "green", "blue"]
PHOTO, THUMBNAIL = (4000, 3000), (32, 32)


def image_id(number):
    return f"shoot {number % 97}/{number:07}.jpg"


def ids(start, stop):
    return [image_id(number) for number in range(start, stop)]


def number_of(name):
    return int(name.rpartition("/")[2].partition(".")[0])


def class_names(count):
    return [f"class {number}" for number in range(count)]


def truth(name, classes):
    """The class of the vector with this id, among so many classes."""
    return f"class {number_of(name) % classes}"


def label_csv(answers):
    return "id,label\n" + "".join(f"{name},{label}\n" for name, label in answers.items())


def vectors(start, stop, classes, dimensions):
    """One cloud for each class. They overlap."""
    centres = np.random.default_rng(8).standard_normal((classes, dimensions), np.float32)
    noise = np.random.default_rng([8, start]).standard_normal((stop - start, dimensions), np.float32)
    return 4 / dimensions**0.5 * centres[np.arange(start, stop) % classes] + noise


def colour_of(name):
    return COLOURS[number_of(name) % len(COLOURS)]


def write_pictures(folder, count, size, start=0):
    """JPEG files below `folder`, named by `image_id`: mostly one colour, with the grain of a photo."""
    grain = np.random.default_rng(8).integers(0, 24, (size[1], size[0], 1), np.uint8)
    for number in range(start, start + count):
        path = folder / image_id(number)
        path.parent.mkdir(parents=True, exist_ok=True)
        patches = np.random.default_rng([8, number]).uniform(0, 80, (6, 8, 3))
        coarse = (0.55 * np.array(ImageColor.getrgb(colour_of(path.name))) + patches).astype(np.uint8)
        Image.fromarray(np.asarray(Image.fromarray(coarse).resize(size)) + grain).save(path, quality=90)
    return folder
