"""What the page shows of a project: progress, a map and search."""

from fastapi import APIRouter

router = APIRouter(tags=["overview"])
