"""Running an exported model as a user would, beside /predict."""

import json

import numpy as np
import onnx
import onnxruntime


class ModelFile:
    def __init__(self, project, **query):
        response = project.get("export/model", params=query)
        assert response.is_success, response.text
        onnx.checker.check_model(response.content)
        self.domains = {opset.domain for opset in onnx.load_model_from_string(response.content).opset_import}
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(response.content, options)
        self.metadata = self.session.get_modelmeta().custom_metadata_map
        self.classes = json.loads(self.metadata["classes"])

    def gap(self, predictions, **inputs):
        """The largest difference of a probability. Where it is small, the labels must be the same too."""
        probabilities, given = self.session.run(["probabilities", "given"], inputs)
        expected = np.array([[item["scores"][name] for name in self.classes] for item in predictions])
        gap = np.abs(probabilities - expected).max()
        for item, row, scores in zip(predictions, given, expected, strict=True):
            if gap < 1e-3 < np.ptp(scores):
                assert {self.classes[i] for i in np.flatnonzero(row)} == set(item.get("labels", [item.get("label")]))
        return gap
