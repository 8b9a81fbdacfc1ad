"""An encoder as one ONNX graph, from pixels of any size to the vector that the service would give."""
