"""Webhooks, and what connectors keep of labelling platforms."""
