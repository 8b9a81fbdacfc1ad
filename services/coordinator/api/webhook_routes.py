"""Subscriptions to events."""

from fastapi import APIRouter

router = APIRouter(tags=["webhooks"])
