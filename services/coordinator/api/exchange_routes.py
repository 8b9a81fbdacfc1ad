"""Labels and models in and out, as files."""

from fastapi import APIRouter

router = APIRouter(tags=["exchange"])
