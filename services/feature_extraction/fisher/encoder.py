"""The `fisher` encoder."""

from typing import Literal, Self

import numpy as np
from PIL import Image
from pydantic import Field, model_validator

from whichnext.services.feature_extraction.encoder import EncoderKind, Fitting, Resources
from whichnext.services.feature_extraction.fisher import sift
from whichnext.services.feature_extraction.fisher.mixture import Mixture, fit_mixture
from whichnext.shared import limits
from whichnext.shared.arrays import Array
from whichnext.shared.contracts.extraction import EncoderInfo, View
from whichnext.shared.options import NoOptions
from whichnext.shared.store import digest

# Raise it with any change to decoding, keypoints or descriptors: stored pools are then embedded again.
RECIPE = 1

_LEAST_PER_COMPONENT = 16  # a sample with fewer descriptors is filled up with those of noise


class FisherOptions(NoOptions):
    components: int = Field(default=256, ge=2, le=1024)
    pca: int | None = Field(default=None, ge=2, le=sift.SIZE)  # dimensions kept of each descriptor
    keypoints: Literal["harris-laplace", "dense"] = "harris-laplace"

    @property
    def dimensions(self) -> int:
        return self.components * (2 * (self.pca or sift.SIZE) + 1) - 1

    @model_validator(mode="after")
    def _fits_the_limit(self) -> Self:
        if self.dimensions > limits.DIMENSIONS:
            raise ValueError(
                f"a vector would have {self.dimensions} numbers, and the limit is {limits.DIMENSIONS}: "
                "lower `components` or `pca`"
            )
        return self


class Fisher:
    def __init__(self, resources: Resources) -> None:
        self._options = options = resources.options
        self._fitted = fitted = resources.fitted or fit([], options)
        self.mixture = Mixture(fitted["weights"], fitted["means"], fitted["variances"])
        content = b"".join(fitted[name].tobytes() for name in sorted(fitted))
        state = digest(content)[:12] if resources.fitted else "unfitted"
        shape = f"k{options.components}" + (f".pca{options.pca}" if options.pca else "")
        self.info = EncoderInfo(
            identity=f"fisher.{state}.r{RECIPE}.{options.keypoints}.{shape}",
            views=[View(name="fisher", size=options.dimensions, kind="histogram")],
        )

    def encode(self, image: Image.Image) -> Array:
        found = descriptors(image, self._options)
        return self.mixture.fisher_vector(reduced(found if len(found) else np.zeros((1, sift.SIZE)), self._fitted))


def descriptors(image: Image.Image, options: FisherOptions) -> Array:
    return sift.descriptors(image, dense=options.keypoints == "dense")


def reduced(found: Array, fitted: dict[str, Array]) -> Array:
    """Descriptors as the mixture takes them: centred, which keeps single precision exact enough, and projected."""
    centred: Array = found.astype(np.float32) - fitted["centre"]
    return centred @ fitted["basis"] if "basis" in fitted else centred


def fit(rows: list[Array], options: FisherOptions) -> dict[str, Array]:
    random = np.random.default_rng(0)
    # Equal descriptors, as of a pattern that repeats, would start equal components, which never part.
    found = np.unique(np.concatenate([np.empty((0, sift.SIZE), np.uint8), *rows]).view(f"V{sift.SIZE}"))
    sample = found.view(np.uint8).reshape(-1, sift.SIZE)
    while (missing := _LEAST_PER_COMPONENT * options.components - len(sample)) > 0:
        noise = Image.fromarray(random.integers(256, size=(32, 32), dtype=np.uint8))
        picture = noise.resize((256, 256), Image.Resampling.BICUBIC)
        sample = np.vstack([sample, sift.descriptors(picture, dense=True)[:missing]])
    fitted = {"centre": sample.mean(axis=0).astype(np.float32)}
    if options.pca:
        centred = reduced(sample, fitted)
        fitted["basis"] = np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, : options.pca].copy()
    mixture = fit_mixture(reduced(sample, fitted), options.components, random)
    return fitted | {"weights": mixture.weights, "means": mixture.means, "variances": mixture.variances}


FISHER = EncoderKind(
    "Fisher vectors of SIFT descriptors, under a mixture fitted on the pool. It needs no download.",
    Fisher,
    FisherOptions,
    fitting=Fitting(descriptors, fit),
)
