"""whichnext: which images should we label next?"""

import os

# Both libraries read these once, when first imported, and report usage to their makers otherwise.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

# numpy and scipy each bring a pool of BLAS threads. By default an idle pool spins for long enough to starve
# the other one, and the encoder, which doubles the time of a round.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "12")
