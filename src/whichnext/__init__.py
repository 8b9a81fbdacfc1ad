"""whichnext: which images should we label next?"""

import os
from typing import TYPE_CHECKING

# Both libraries read these once, when first imported, and report usage to their makers otherwise.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

# numpy and scipy each bring a pool of BLAS threads. By default an idle pool spins for long enough to starve
# the other one, and the encoder, which doubles the time of a round.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "12")

__all__ = ["Client"]

if TYPE_CHECKING:
    from whichnext.client.client import Client
else:

    def __getattr__(name: str) -> object:
        """Imported on first use, so that the command line starts at once."""
        if name != "Client":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from whichnext.client.client import Client

        return Client
