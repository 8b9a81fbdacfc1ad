"""Opening an ONNX file that a user supplied."""

from collections.abc import Iterator
from typing import Any

import onnx

from whichnext.services.feature_extraction.vit.graph import Session, session_options


def open_model(data: bytes) -> Session:
    """Raises ValueError, with the cause, unless the file is whole and stands alone."""
    if data.startswith(b"version https://git-lfs"):
        raise ValueError("it is a Git LFS pointer, which `git lfs pull` replaces with the model")
    try:
        model = onnx.load_model_from_string(data)
    except Exception as error:  # protobuf's own
        raise ValueError("it is not an ONNX model, or is cut short") from error
    # onnxruntime would follow such a reference into whatever file it names.
    if any(tensor.external_data or tensor.data_location == tensor.EXTERNAL for tensor in _tensors(model)):
        raise ValueError("it keeps weights in other files, which `onnx.save(onnx.load(PATH), PATH)` brings into it")
    try:
        return Session(data, session_options(), providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no base class.
        raise ValueError(f"onnxruntime cannot load it ({error})") from error


def _tensors(message: Any) -> Iterator[onnx.TensorProto]:
    """At any depth: they also stand in attributes, subgraphs, functions and sparse tensors."""
    if isinstance(message, onnx.TensorProto):
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type:
            for inner in [value] if hasattr(value, "ListFields") else value:
                yield from _tensors(inner)
