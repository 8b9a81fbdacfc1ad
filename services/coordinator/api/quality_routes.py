"""Likely wrong labels, duplicates, and images that fit no class."""

from fastapi import APIRouter

router = APIRouter(tags=["quality"])
