"""Label Studio's ML-backend protocol."""

from fastapi import APIRouter

top = APIRouter(tags=["Label Studio"])
