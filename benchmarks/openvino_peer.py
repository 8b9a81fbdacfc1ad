"""SigLIP2's vision tower on OpenVINO, set up for throughput as its documentation advises."""

import sys
from importlib import import_module

import numpy as np
import torch
from PIL import Image

SIDE = 224


def without_telemetry(library):
    sys.modules["openvino_telemetry"] = None  # importing it fails, on which both libraries use stubs that send nothing
    return import_module(library)


class Pooled(torch.nn.Module):
    def __init__(self, tower):
        super().__init__()
        self.tower = tower

    def forward(self, pixels):
        return self.tower(pixels).pooler_output


def pixels_of(paths):
    pictures = [Image.open(path).convert("RGB").resize((SIDE, SIDE), Image.Resampling.BILINEAR) for path in paths]
    return np.ascontiguousarray(np.stack(pictures).transpose(0, 3, 1, 2), np.float32) / 127.5 - 1


def converted(folder, load_tower, calibration):
    """The files of the model for bf16, and of NNCF's int8. They are made once."""
    openvino, nncf = map(without_telemetry, ("openvino", "nncf"))
    files = {kind: folder / f"siglip2-{kind}-{openvino.__version__[:8]}.xml" for kind in ("bf16", "int8")}
    if not all(file.exists() for file in files.values()):
        example = torch.from_numpy(pixels_of(calibration[:2]))
        model = openvino.convert_model(Pooled(load_tower()), example_input=example, input=[-1, 3, SIDE, SIDE])
        openvino.save_model(model, files["bf16"], compress_to_fp16=False)
        pictures = nncf.Dataset(calibration, lambda path: pixels_of([path]))
        rounded = nncf.quantize(model, pictures, model_type=nncf.ModelType.TRANSFORMER, subset_size=len(calibration))
        openvino.save_model(rounded, files["int8"], compress_to_fp16=False)
    return files


def embedder(file, batch):
    """Static shapes, as many streams as the throughput hint chooses, and decoding while they work."""
    openvino = without_telemetry("openvino")
    core = openvino.Core()
    model = core.read_model(file)
    model.reshape([batch, 3, SIDE, SIDE])
    compiled = core.compile_model(model, "CPU", {"PERFORMANCE_HINT": "THROUGHPUT", "INFERENCE_PRECISION_HINT": "bf16"})
    requests, results = openvino.AsyncInferQueue(compiled), {}
    requests.set_callback(lambda request, start: results.update({start: request.get_output_tensor().data.copy()}))

    def embed(paths):
        starts = range(0, len(paths), batch)
        for start in starts:
            requests.start_async([pixels_of(paths[start : start + batch])], start)
        requests.wait_all()
        return np.vstack([results.pop(start) for start in starts])

    return embed
