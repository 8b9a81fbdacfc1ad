"""Vision and text transformers, compiled from their checkpoints to int8 ONNX graphs."""
