"""Boxes, detectors and detections."""

from fastapi import APIRouter

router = APIRouter(tags=["detection"])
