"""Pillow's shrinking, cropping and resizing, to the bit.

ONNX's own Resize rounds otherwise, and an int8 tower turns a difference of one grey level into another vector.
Pictures are [3, height, width] of whole numbers, in double precision, which holds every sum exactly.
"""

import numpy as np
from PIL import Image

from whichnext.shared.graphs import Value, joined

_ONE = 2.0**22  # Pillow's filters are fixed-point numbers of this unit


def shrunk(pixels: Value, min_side: int) -> Value:
    """uint8 [height, width, 3] to a picture, reduced by a whole factor as `decoding.decode` does."""
    graph = pixels.graph
    sides = _shape(pixels).slice(0, 2, 0)
    factor = (sides.op("ReduceMin") / min_side).op("Max", 1)
    blocks = (sides + factor - 1) / factor
    padded = pixels.op("Pad", joined([graph.ints(0, 0, 0), blocks * factor - sides, graph.ints(0)], 0))
    rows = padded.op("Reshape", joined([blocks.slice(0, 1, 0), factor, graph.ints(-1)], 0))
    rows = rows.cast(np.float32).sum(1).op("Reshape", joined([blocks, factor, graph.ints(3)], 0))
    sums = rows.op("Transpose", perm=[3, 0, 1, 2]).cast(np.float64).sum(3, keep=False)
    height, width = ((side - _range(side, factor)).op("Min", factor).cast(np.float32) for side in _split(sides))
    count = height.reshape(-1, 1) * width
    # Pillow divides by multiplying with a reciprocal that it works out in single precision.
    reciprocal = (count.like(2.0**24) / count).op("Floor").cast(np.float64)
    return ((sums + (count / 2).op("Floor").cast(np.float64)) * reciprocal / 2.0**24).op("Floor")


def part(picture: Value, left: float, top: float, right: float, bottom: float) -> Value:
    """As `framing` cuts it."""
    sides = sides_of(picture).cast(np.float64)
    start = (sides * np.array([top, left], float)).op("Floor")
    end = (sides * np.array([bottom, right], float)).op("Round").op("Max", start + 1)
    return picture.op("Slice", start.cast(np.int64), end.cast(np.int64), picture.graph.ints(1, 2))


def resized(picture: Value, side: int, resample: Image.Resampling) -> Value:
    """To float32 [1, side, side, 3]."""
    height, width = _split(sides_of(picture))
    # Pillow resizes in height first where that loses more than twice as much as the width does.
    tall = (height - side).above((width - side) * 2) * height.above(side)
    picture = _turned(picture, tall)
    height, width = _split(sides_of(picture))
    picture = _eight_bit(picture @ _filter(width, side, resample))
    picture = _eight_bit(_filter(height, side, resample).op("Transpose") @ picture)
    return _turned(picture, tall).cast(np.float32).op("Transpose", perm=[1, 2, 0]).reshape(1, side, side, 3)


def _turned(picture: Value, whether: Value) -> Value:
    """With height and width swapped where `whether` is one. A reshape stands in for a branch."""
    height, width = _split(sides_of(picture))
    one, three = whether.like(np.array([1])), whether.like(np.array([3]))
    rows = whether * height + (1 - whether) * one
    swapped = picture.op("Reshape", joined([three, rows, whether.like(np.array([-1]))], 0)).op(
        "Transpose", perm=[0, 2, 1]
    )
    shift = whether * (width - height)
    return swapped.op("Reshape", joined([three, height + shift, width - shift], 0))


def _filter(size: Value, side: int, resample: Image.Resampling) -> Value:
    """[size, side] how much each pixel counts in each new one."""
    scale = size.cast(np.float64) / side
    centres = scale * (np.arange(side) + 0.5)
    places = _range(size, size.like(1)).cast(np.float64).reshape(-1, 1)
    away = ((places - centres + 0.5) * (scale.like(1) / scale.op("Max", 1))).op("Abs")
    if resample == Image.Resampling.BILINEAR:
        weights = (1 - away).op("Max", 0)
    else:
        near, far = (away * 1.5 - 2.5) * away * away + 1, (((away - 5) * away + 8) * away - 4) * -0.5
        inner, outer = (away.like(limit).above(away) for limit in (1, 2))
        weights = near * inner + far * (outer - inner)
    weights = weights / weights.sum(0) * _ONE
    return (weights.op("Abs") + 0.5).op("Floor") * (weights.above(0) * 2 - 1)


def _eight_bit(sums: Value) -> Value:
    return (sums / _ONE + 0.5).op("Floor").clip(0, 255)


def sides_of(picture: Value) -> Value:
    return _shape(picture).slice(1, 3, 0)


def _shape(value: Value) -> Value:
    return value.graph.node("Shape", [value], [np.int64])[0]


def _split(pair: Value) -> tuple[Value, Value]:
    return pair.slice(0, 1, 0), pair.slice(1, 2, 0)


def _range(end: Value, step: Value) -> Value:
    return end.like(0).op("Range", end.op("Squeeze"), step.op("Squeeze"))
