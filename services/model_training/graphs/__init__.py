"""A model version as an ONNX graph. Each function follows the one of its name, rounding where that does."""
