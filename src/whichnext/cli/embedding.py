"""`whichnext embed`."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from whichnext import offline
from whichnext.cli import terminal
from whichnext.cli.terminal import console
from whichnext.services.feature_extraction.device import choose
from whichnext.services.feature_extraction.parts import part_names
from whichnext.services.feature_extraction.service import FeatureExtractionService
from whichnext.shared import folders, npz, preparation
from whichnext.shared.api.base import printable
from whichnext.shared.api.projects import ProjectConfig
from whichnext.shared.arrays import Array
from whichnext.shared.contracts.extraction import HUB_PREFIX, EncoderChoice, EncoderInfo, FeatureExtraction
from whichnext.shared.errors import Invalid
from whichnext.shared.files import whole_file
from whichnext.shared.options import parse
from whichnext.shared.settings import Settings
from whichnext.shared.store import Store
from whichnext.simulation.vector_cache import cached_vectors


def embed(settings: Settings, folder: Path, out: Path, config: dict[str, Any]) -> None:
    terminal.show_log()
    settings, config = with_named_files(settings, config)
    encoder = parse(ProjectConfig, {"encoder": settings.encoder, **config}).encoder_choice()
    found = folders.scan(folder)
    report_errors(found.errors)
    if not found.files:
        raise Invalid(f"There are no images in {folder}. Check the path.")
    # Opened first, so that a path that cannot be written fails before the work.
    with whole_file(out) as file, TemporaryDirectory(prefix="whichnext-", ignore_cleanup_errors=True) as scratch:
        extraction, encoder = _prepared(settings, Store(Path(scratch)), encoder, found.files)
        info = extraction.describe(encoder)
        vectors = _with_progress(extraction, encoder, found.files, {})
        npz.write(file, list(vectors), info.dimensions, vectors.values())
    failed = len(found.files) + len(found.errors) - len(vectors)
    console.print(f"{len(vectors)} vectors are in {out}; {failed} files failed; {found.passed_over} passed over.")
    console.print(f"Encoder identity: {info.identity}")


def cached_vectors_of(
    settings: Settings, folder: Path, files: Mapping[str, Path], config: ProjectConfig
) -> tuple[dict[str, Array], EncoderInfo]:
    """Those of the readable files, in order. They and any fit of the encoder are kept for the next run."""
    extraction, encoder = _prepared(settings, Store(settings.cache / "simulation"), config.encoder_choice(), files)
    info = extraction.describe(encoder)
    with cached_vectors(settings.cache, folder, info.identity) as known:
        return _with_progress(extraction, encoder, files, known), info


def with_named_files(settings: Settings, config: dict[str, Any]) -> tuple[Settings, dict[str, Any]]:
    """A file that an encoder option names on the command line is allowed, and is found from any folder."""
    settings, config = _with_named_folders(settings, config)
    options = config.get("encoder_options", {})
    # A suffix tells a path from a value that merely is also the name of a file.
    named = {key: Path(text).absolute() for key, text in options.items() if Path(text).suffix and os.path.isfile(text)}  # noqa: PTH113
    if not named:
        return settings, config
    config = {**config, "encoder_options": options | {key: str(path) for key, path in named.items()}}
    return replace(settings, allow_root=(*settings.allow_root, *named.values())), config


def _with_named_folders(settings: Settings, config: dict[str, Any]) -> tuple[Settings, dict[str, Any]]:
    names = part_names(config.get("encoder", ""))
    paths = {name: Path(name.removeprefix(HUB_PREFIX)).absolute() for name in names if name.startswith(HUB_PREFIX)}
    named = {name: path for name, path in paths.items() if os.path.isdir(path) and name != HUB_PREFIX}  # noqa: PTH112
    if not named:
        return settings, config
    encoder = "+".join(f"{HUB_PREFIX}{named[name]}" if name in named else name for name in names)
    # Each file too, since those of the hub's cache are links out of their folder.
    allowed = [path for folder in named.values() for path in (folder, *preparation.model_files(folder, str(folder)))]
    return replace(settings, encoder=encoder, allow_root=(*settings.allow_root, *allowed)), {
        **config,
        "encoder": encoder,
    }


def report_errors(errors: Mapping[str, str]) -> None:
    for name, error in errors.items():
        console.print(printable(f"{name}: {error}"))


def _with_progress(
    extraction: FeatureExtraction, encoder: EncoderChoice, files: Mapping[str, Path], known: dict[str, Array]
) -> dict[str, Array]:
    """The vectors of the files that can be read, in order. The others are reported."""
    vectors = {}
    with terminal.progress() as progress:
        results = offline.embed_files(extraction, encoder, files, known)
        for name, result in progress.track(results, len(files), description="Embedding"):
            if isinstance(result, str):
                report_errors({name: result})
            else:
                vectors[name] = result
    if not vectors:
        raise Invalid("None of the files could be read; the causes are above.")
    return {name: vectors[name] for name in files if name in vectors}


def _prepared(
    settings: Settings, store: Store, encoder: EncoderChoice, files: Mapping[str, Path]
) -> tuple[FeatureExtraction, EncoderChoice]:
    extraction = FeatureExtractionService(
        store, settings.cache, settings.weights, choose(settings.device, settings.runtime)
    )
    return extraction, offline.prepared(extraction, store, encoder, files)
