"""The built-in page."""

from fastapi import APIRouter

top = APIRouter(include_in_schema=False)
