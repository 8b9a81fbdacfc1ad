"""Every encoder by name."""

from functools import partial

from whichnext.services.feature_extraction import precision
from whichnext.services.feature_extraction.encoder import EncoderKind
from whichnext.services.feature_extraction.fisher.encoder import FISHER
from whichnext.services.feature_extraction.objects.kind import OBJECTS
from whichnext.services.feature_extraction.vit import encoders as vit
from whichnext.shared.registry import Registry

_transformer = partial(EncoderKind, options=precision.PrecisionOptions, precision=precision.of_transformer)

ENCODERS = Registry(
    "encoder",
    "whichnext.encoders",
    {
        "siglip2-base": _transformer(
            "SigLIP2-B/16, the default. It reads class names, so it predicts before the first label. 1.5 GB.",
            partial(vit.Siglip2, vit.SIGLIP2_BASE),
            precision=precision.of_merging_transformer,
        ),
        "dinov2-small": _transformer(
            "DINOv2-S/14: the fastest, and an 88 MB download.", partial(vit.Dinov2, vit.DINOV2_SMALL)
        ),
        "dinov2-base": _transformer("DINOv2-B/14. 346 MB.", partial(vit.Dinov2, vit.DINOV2_BASE)),
        "fisher": FISHER,
        "objects": OBJECTS,
    },
)
