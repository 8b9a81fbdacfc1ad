"""Where the encoders run, and by which library."""

import ctypes
import io
import logging
import sys
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distributions
from importlib.util import find_spec
from typing import Literal

import joblib
import numpy as np

from whichnext.services.feature_extraction.vit.graph import INPUT, Graph, cuda_session
from whichnext.shared import metrics
from whichnext.shared.errors import Invalid, Unavailable

log = logging.getLogger(__name__)

_INFO = metrics.gauge("device_info", "1 for the device that the encoders run on.", "device", "name")
_GPU_BATCH = 128


@dataclass(frozen=True)
class Device:
    kind: Literal["cpu", "cuda"] = "cpu"
    runtime: Literal["onnx", "torch"] = "onnx"  # of the built-in transformers
    name: str = "CPU"
    demanded: bool = False  # the user asked for this GPU, so the CPU may not stand in
    cores: int = joblib.cpu_count()
    batch: int = 1  # the most pictures in one pass of torch
    half: bool = False  # torch multiplies in half precision

    def __str__(self) -> str:
        return f"{self.kind} ({self.name}) by {self.runtime}"

    def for_torch(self, encoder: str) -> Literal["cpu", "cuda"]:
        """For an encoder that only torch can run."""
        if self.kind == "cuda" and self.runtime != "torch" and (problem := _torch_problem()):
            self.fall_back(f"{encoder} cannot use the GPU: {problem}.")
            return "cpu"
        return self.kind

    def fall_back(self, cause: str) -> None:
        if self.demanded:
            raise Unavailable(f"{cause} With --device auto it runs on the CPU.")
        log.warning("%s It runs on the CPU.", cause)


@cache
def choose(device: str = "auto", runtime: str = "auto", cores: int | None = None) -> Device:
    """Without an NVIDIA driver this imports nothing, and so takes no time."""
    if device not in ("auto", "cpu", "cuda") or runtime not in ("auto", "onnx", "torch"):
        raise Invalid(f"--device is auto, cpu or cuda and --runtime auto, onnx or torch, not {device} and {runtime}.")
    if runtime == "torch" and not has_torch():
        raise Invalid("--runtime torch needs torch and transformers. Install whichnext[torch].")
    cores = cores or joblib.cpu_count()
    chosen = Device(runtime="torch" if runtime == "torch" else "onnx", cores=cores)
    if device != "cpu" and (card := _card()):
        chosen = _on_card(card, runtime, cores, demanded=device == "cuda") or chosen
    elif device == "cuda":
        raise Unavailable("--device cuda found no NVIDIA card. Check `nvidia-smi`, or use --device auto.")
    log.log(logging.INFO if chosen != Device() else logging.DEBUG, "Encoders run on %s", chosen)
    _INFO.labels(chosen.kind, chosen.name).set(1)
    return chosen


def has_torch() -> bool:
    return bool(find_spec("torch") and find_spec("transformers"))


def _on_card(card: str, runtime: str, cores: int, *, demanded: bool) -> Device | None:
    problems = []
    for library in ("torch", "onnx"):
        if runtime in ("auto", library):
            problem = _torch_problem() if library == "torch" else _onnx_problem()
            if problem is None:
                return Device("cuda", library, card, demanded, cores, _GPU_BATCH, half=True)
            problems.append(problem)
    Device(demanded=demanded).fall_back(f"Embedding cannot use the {card}: {'; '.join(problems)}.")
    return None


def _card() -> str | None:
    """The name of the first card that CUDA_VISIBLE_DEVICES leaves, from the driver itself."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None
    card, name = ctypes.c_int(), ctypes.create_string_buffer(256)
    if driver.cuInit(0) or driver.cuDeviceGet(ctypes.byref(card), 0) or driver.cuDeviceGetName(name, len(name), card):
        return None
    return name.value.decode()


def _torch_problem() -> str | None:
    if not has_torch():
        return "whichnext[torch] is not installed"
    import torch

    try:
        # A card that the build has no kernels for counts as available, and fails only when used.
        torch.ones(1, device="cuda").add(1).item()
    except (AssertionError, RuntimeError) as error:
        return f"torch {torch.__version__} cannot use CUDA ({error})"
    return None


def _onnx_problem() -> str | None:
    if all(any(distributions(name=name)) for name in ("onnxruntime", "onnxruntime-gpu")):
        log.warning("onnxruntime and onnxruntime-gpu overwrite each other. Uninstall both, then install the latter.")
    graph, square = Graph(io.BytesIO()), np.ones((8, 8), np.float32)
    try:
        cuda_session(graph.serialize(square.shape, [graph.op("MatMul", INPUT, square)])).run(None, {INPUT: square})
    except Exception as error:  # onnxruntime's errors share no base class.
        return str(error).rstrip(".")
    return None
