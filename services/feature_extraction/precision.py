"""The last word of an identity, and how a transformer comes by it."""

import re
from typing import Literal

from whichnext.services.feature_extraction.device import Device
from whichnext.shared.options import NoOptions

INT8 = "int8"
MERGED = "int8-merged"  # with similar tokens merged, which is less work
# Also of torch's mixed half precision, whose vectors tests/test_devices.py shows to be interchangeable with these.
FLOAT = "float32"


class PrecisionOptions(NoOptions):
    precision: Literal["auto", "merged", "int8", "float"] = "auto"


def named_in(identity: str) -> str | None:
    found = re.search(r"\.(int8(-merged)?|b?float(16|32))\b", identity)
    return found[1] if found else None


def of_transformer(options: PrecisionOptions, device: Device, kept: str | None) -> str:
    """Of one that merges no tokens."""
    found = of_merging_transformer(options, device, kept)
    return INT8 if found == MERGED else found


def of_merging_transformer(options: PrecisionOptions, device: Device, kept: str | None) -> str:
    """A pool keeps the precision that it has, whichever machine serves it."""
    if options.precision != "auto":
        return {"merged": MERGED, "int8": INT8, "float": FLOAT}[options.precision]
    return kept or (MERGED if (device.kind, device.runtime) == ("cpu", "onnx") else FLOAT)
