"""People against the machine."""

from fastapi import APIRouter

top = APIRouter(tags=["studies"])
router = APIRouter(tags=["studies"])
