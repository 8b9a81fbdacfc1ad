"""`hf:` encoders: any vision backbone that transformers knows, from the hub or from a folder."""

import logging
import re
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from whichnext.services.feature_extraction.device import has_torch
from whichnext.services.feature_extraction.encoder import Encoder, EncoderKind, Resources
from whichnext.services.feature_extraction.precision import FLOAT
from whichnext.services.feature_extraction.vit.fingerprints import file_digest
from whichnext.services.feature_extraction.vit.weights import LoggedProgress
from whichnext.shared import preparation
from whichnext.shared.arrays import Array
from whichnext.shared.contracts.extraction import HUB_PREFIX, EncoderInfo, View
from whichnext.shared.errors import Invalid, Unavailable, WhichnextError
from whichnext.shared.store import digest

log = logging.getLogger(__name__)

# Raise it with any change to decoding or views: stored pools are then embedded again.
RECIPE = 1

_REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*(@[\w.-]+)?", re.ASCII)


def kind_of(name: str) -> EncoderKind:
    source = name.removeprefix(HUB_PREFIX)
    is_folder = source.startswith((".", "/")) or PureWindowsPath(source).is_absolute()
    if not (is_folder or _REPOSITORY.fullmatch(source)) or "\0" in source:
        raise Invalid(f"{name!r} names no model. Write hf:OWNER/NAME, or hf: and a path that starts with / or ./")
    if not has_torch():
        raise Invalid(f"{name} needs torch and transformers. Install whichnext[torch].")
    return EncoderKind(name, partial(_load, source), file=lambda _: source if is_folder else None)


class Published:
    def __init__(self, source: str, folder: Path, resources: Resources) -> None:
        from whichnext.services.feature_extraction.backbones import loading, network  # torch is slow to import

        files = preparation.model_files(folder, source)
        try:
            backbone, self._resample = loading.published(folder, [f for f in files if f.suffix == ".safetensors"])
            self._network = network.Network(source, backbone, resources.device)
        except WhichnextError:
            raise
        except Exception as error:  # What transformers raises for a model of another kind depends on the model.
            raise Invalid(f"{source} cannot be run as a vision backbone: {error}. Choose another model.") from error
        self._size, self.place = backbone.size, self._network.place
        contents = digest(" ".join(file_digest(file, resources.cache) for file in files).encode())[:12]
        name = f"hf.{backbone.model.config.model_type}.{contents}"
        views = [
            View(name=name + view, size=size, kind="texture" if view else "meaning")
            for view, size in self._network.sizes.items()
        ]
        self.info = EncoderInfo(identity=f"{name}.r{RECIPE}.{FLOAT}", views=views)

    def start(self, image: Image.Image) -> Callable[[], Array]:
        return self._network.start(np.asarray(image.resize(self._size, self._resample).convert("RGB")))

    def encode(self, image: Image.Image) -> Array:
        return self.start(image)()


def _load(source: str, resources: Resources) -> Encoder:
    if resources.file is None:
        return Published(source, _repository(source, resources.weights), resources)
    if resources.file.is_dir():
        return Published(source, resources.file, resources)
    if not zipfile.is_zipfile(resources.file):
        raise Invalid(f"{source} is a file. Name the folder that holds config.json and the weights.")
    resources.cache.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=resources.cache, ignore_cleanup_errors=True) as folder:
        with zipfile.ZipFile(resources.file) as copy:
            copy.extractall(folder, [entry for entry in copy.infolist() if entry.compress_type == zipfile.ZIP_STORED])
        return Published(source, Path(folder), resources)


def _repository(source: str, weights: Path | None) -> Path:
    """Once downloaded it is not looked up again, so that a new upload there does not embed every pool anew."""
    from huggingface_hub import snapshot_download, try_to_load_from_cache  # slow to import

    repository, _, named = source.partition("@")
    if weights is not None:
        if not (weights / repository).is_dir():
            raise Unavailable(f"{weights / repository} is missing. Copy the model there, or leave out --weights.")
        return weights / repository
    try:
        cached = [
            try_to_load_from_cache(repository, name, revision=named or None)
            for name in (*preparation.MODEL_SETTINGS, preparation.MODEL_WEIGHTS)
        ]
        if all(isinstance(path, str) for path in cached):
            return Path(str(cached[0])).parent
        log.info("Downloading %s", source)
        wanted = [*preparation.MODEL_SETTINGS, preparation.MODEL_WEIGHTS, preparation.MODEL_SHARDS]
        folder = snapshot_download(repository, revision=named or None, allow_patterns=wanted, tqdm_class=LoggedProgress)
    except Exception as error:  # The hub client passes on its transports' errors as they are.
        raise Unavailable(
            f"Could not download {source} ({type(error).__name__}). Check the name, the connection and HF_TOKEN, "
            "or name a folder that holds the model."
        ) from error
    return Path(folder)
