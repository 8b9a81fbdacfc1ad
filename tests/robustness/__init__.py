"""Generated, damaged and oversized input. TEST_EFFORT=10 tries ten times as much, and TEST_SEED other input."""

import os

from hypothesis import HealthCheck, Phase, settings

EFFORT = int(os.environ.get("TEST_EFFORT", "1"))
SEED = int(os.environ.get("TEST_SEED", "0"))


def examples(count, **more):
    """Each example calls a server, so none has a deadline and none is shrunk."""
    return settings(
        max_examples=count * EFFORT,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
        **more,
    )
