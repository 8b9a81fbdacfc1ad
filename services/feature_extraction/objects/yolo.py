"""A YOLO detector from an ONNX file, as ultralytics exports it."""

import ast
from collections.abc import Callable, Mapping, Sequence
from math import prod
from typing import Any

import cv2
import numpy as np
from PIL import Image

from whichnext.services.feature_extraction.objects.onnx_file import open_model
from whichnext.shared.arrays import Array
from whichnext.shared.contracts.extraction import EncoderInfo, View
from whichnext.shared.errors import BadImage, Invalid
from whichnext.shared.store import digest

# Raise it with any change to decoding or to how scores are read: stored pools are then embedded again.
RECIPE = 1

_USUAL_SIDE = 640
_LARGEST_INPUT = 64 * 3 * 640 * 640  # numbers
PADDING = 114
_MOST_FINAL_BOXES = 1000  # raw candidates are many times more
_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}

Reader = Callable[[Array, int], Array]


class Yolo:
    def __init__(self, data: bytes, path: str, side: int | None, names: Sequence[str] | None) -> None:
        try:
            self._session = open_model(data)
            metadata = self._session.get_modelmeta().custom_metadata_map
            if metadata.get("task", "detect") != "detect":
                raise ValueError(f"its task is {metadata['task']!r}, not 'detect'")
            self._names = list(names or _names(metadata))
            self._input, self.type, self.shape = _input(self._session.get_inputs(), metadata, side)
            output = self._output(Image.new("L", (1, 1), PADDING))
            self.read = _reader(output.shape, len(self._names), metadata)
            scores = self.read(output, len(self._names))
            if not np.all((scores >= 0) & (scores <= 1)):
                raise ValueError("its scores do not lie between 0 and 1")
        except ValueError as error:
            raise Invalid(
                f"{path} cannot be used as a detector: {error}. "
                "`yolo export model=yolo11n.pt format=onnx` writes a file that can."
            ) from error
        renamed = f".names{digest(repr(self._names).encode())[:8]}" if names else ""
        self.info = EncoderInfo(
            identity=f"objects.yolo.{digest(data)[:12]}.r{RECIPE}.{self.shape[3]}x{self.shape[2]}{renamed}",
            views=[View(name="objects", size=len(self._names), kind="objects", objects=self._names)],
        )

    def encode(self, image: Image.Image) -> Array:
        return self.read(self._output(image), len(self._names)).clip(0, 1)

    def _output(self, image: Image.Image) -> Array:
        pixels = letterbox(image.convert("RGB" if self.shape[1] == 3 else "L"), *self.shape[2:])
        batch = np.ascontiguousarray(np.broadcast_to(pixels, self.shape), self.type)
        try:
            return np.asarray(self._session.run(None, {self._input: batch})[0][0], np.float32)
        except Exception as error:  # onnxruntime's errors share no base class.
            raise _Failed(f"it fails on an input of shape {self.shape} ({error})") from error


class _Failed(BadImage, ValueError):
    """It refuses the file at the first, grey picture; after that it fails only the picture at hand."""


def letterbox(image: Image.Image, height: int, width: int) -> Array:
    """[channels, height, width] from 0 to 1: scaled to fit, centred on grey, an odd pixel going right or down."""
    factor = min(height / image.height, width / image.width)
    columns, rows = (max(1, round(side * factor)) for side in image.size)
    # OpenCV's filter does not smooth before it shrinks, and the models were trained on that.
    scaled = cv2.resize(np.asarray(image), (columns, rows), interpolation=cv2.INTER_LINEAR).reshape(rows, columns, -1)
    canvas = np.full((scaled.shape[2], height, width), PADDING, np.float32)
    top, left = (height - rows) // 2, (width - columns) // 2
    canvas[:, top : top + rows, left : left + columns] = scaled.transpose(2, 0, 1)
    return canvas / 255


def _literal(metadata: Mapping[str, str], key: str) -> Any:
    try:
        return ast.literal_eval(metadata.get(key, "None"))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise ValueError(f"`{key}` in its metadata cannot be read") from None


def _names(metadata: Mapping[str, str]) -> list[str]:
    names = _literal(metadata, "names")
    if isinstance(names, dict):
        names = [names.get(index, names.get(str(index))) for index in range(len(names))]
    if not (isinstance(names, list) and names and None not in names):
        raise ValueError("its metadata does not name its classes, so give them in the option `names`")
    return [str(name) for name in names]


def _input(inputs: Sequence[Any], metadata: Mapping[str, str], side: int | None) -> tuple[str, Any, tuple[int, ...]]:
    """Its name, type and shape. What the file leaves open is taken from `side`, then from the metadata."""
    if len(inputs) != 1 or len(inputs[0].shape) != 4 or inputs[0].type not in _TYPES:
        raise ValueError("it does not take one batch of pictures in floating point")
    size = side or _literal(metadata, "imgsz") or _USUAL_SIDE
    usual = [1, 3, *(size if isinstance(size, list | tuple) else (size, size))]
    shape = tuple(given if isinstance(given, int) else free for given, free in zip(inputs[0].shape, usual, strict=True))
    if not all(isinstance(n, int) and n > 0 for n in shape) or shape[1] not in (1, 3) or prod(shape) > _LARGEST_INPUT:
        raise ValueError(f"its input has the shape {shape}, not [batch, 3, height, width] of a usual size")
    if side and shape[2:] != (side, side):
        raise ValueError(f"its input is fixed at {shape[3]} x {shape[2]}, so leave out the option `side`")
    return inputs[0].name, _TYPES[inputs[0].type], shape


def _reader(shape: tuple[int, ...], classes: int, metadata: Mapping[str, str]) -> Reader:
    """Shapes alone can be ambiguous, as six rows are also a box with two classes; the metadata then decides."""
    arguments = _literal(metadata, "args")
    final = _literal(metadata, "end2end") or (isinstance(arguments, dict) and arguments.get("nms"))
    rows, columns = shape if len(shape) == 2 else (-1, -1)
    if final and columns == 6:
        return of_final_boxes
    if rows == 4 + classes and not final:
        return of_candidates
    if columns == 6 and rows <= _MOST_FINAL_BOXES:
        return of_final_boxes
    if columns == 5 + classes:
        return of_candidates_with_confidence
    raise ValueError(
        f"its output for one picture has the shape {list(shape)}, which fits no layout of {classes} classes"
    )


def of_candidates(output: Array, classes: int) -> Array:
    """[4 + classes, boxes]. Suppressing overlaps never removes a class's best box, so that step is left out."""
    return np.asarray(output[4:].max(axis=1, initial=0))


def of_candidates_with_confidence(output: Array, classes: int) -> Array:
    """[boxes, 5 + classes], as YOLOv5 has it: a box, the confidence that it holds anything, class probabilities."""
    return np.asarray((output[:, 4:5] * output[:, 5:]).max(axis=0, initial=0))


def of_final_boxes(output: Array, classes: int) -> Array:
    """[boxes, 6]: corners, score and class. Unused rows have a score of zero."""
    output = output[output[:, 4] != 0]
    scores, kinds = np.zeros(classes, np.float32), output[:, 5]
    if not np.isin(kinds, np.arange(classes)).all():
        raise _Failed(f"the detector gives a class that is not among its {classes} names")
    np.maximum.at(scores, kinds.astype(int), output[:, 4])
    return scores
