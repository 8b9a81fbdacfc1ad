"""Particle detection: images with boxes to a detector; a detector and an image to boxes."""

from typing import Protocol

from whichnext.shared.http.client import ServiceClient


class Detection(Protocol): ...


class DetectionClient(ServiceClient):
    service = "model-training"
