"""whichnext: which images should we label next?"""

import os

# Both libraries read these once, when first imported, and report usage to their makers otherwise.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
