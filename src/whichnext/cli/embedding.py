"""`whichnext embed`."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, Any

import numpy as np

from whichnext import offline
from whichnext.cli import terminal
from whichnext.cli.terminal import console
from whichnext.client.scope import parts
from whichnext.services.feature_extraction.device import choose
from whichnext.services.feature_extraction.parts import part_names
from whichnext.services.feature_extraction.service import FeatureExtractionService
from whichnext.shared import folders, limits, npz, preparation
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

_REMEMBERED_BYTES = 64 * limits.MIB  # of vectors, so that a copy of a recent file is not embedded again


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
        count = _write(file, extraction, encoder, found.files, info.dimensions)
    failed = len(found.files) + len(found.errors) - count
    console.print(f"{count} vectors are in {out}; {failed} files failed; {found.passed_over} passed over.")
    console.print(f"Encoder identity: {info.identity}")


def cached_vectors_of(
    settings: Settings, folder: Path, files: Mapping[str, Path], config: ProjectConfig
) -> tuple[dict[str, Array], EncoderInfo]:
    """Those of the readable files, in order. They and any fit of the encoder are kept for the next run."""
    extraction, encoder = _prepared(settings, Store(settings.cache / "simulation"), config.encoder_choice(), files)
    info = extraction.describe(encoder)
    with cached_vectors(settings.cache, folder, info.identity) as known:
        vectors = dict(_with_progress(extraction, encoder, files, known))
    return {name: vectors[name] for name in files if name in vectors}, info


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


def _write(
    out: IO[bytes], extraction: FeatureExtraction, encoder: EncoderChoice, files: Mapping[str, Path], dimensions: int
) -> int:
    """Gives how many were embedded. They come in no set order, so they wait on disk until all are there."""
    known, rows = dict[str, Array](), dict[str, int]()
    with TemporaryFile() as waiting:
        for name, vector in _with_progress(extraction, encoder, files, known):
            rows[name] = len(rows)
            waiting.write(vector.astype(np.float32).tobytes())
            if len(known) * vector.nbytes > _REMEMBERED_BYTES:
                known.clear()
        waiting.flush()
        matrix = np.memmap(waiting, np.float32, "r", shape=(len(rows), dimensions))
        pages = parts([name for name in files if name in rows], 256)
        npz.write(out, (len(rows), dimensions), ((ids, matrix[[rows[name] for name in ids]]) for ids in pages))
    return len(rows)


def _with_progress(
    extraction: FeatureExtraction, encoder: EncoderChoice, files: Mapping[str, Path], known: dict[str, Array]
) -> Iterator[tuple[str, Array]]:
    """The vectors of the files that can be read. The others are reported."""
    embedded = False
    with terminal.progress() as progress:
        results = offline.embed_files(extraction, encoder, files, known)
        for name, result in progress.track(results, len(files), description="Embedding"):
            if isinstance(result, str):
                report_errors({name: result})
            else:
                embedded = True
                yield name, result
    if not embedded:
        raise Invalid("None of the files could be read; the causes are above.")


def _prepared(
    settings: Settings, store: Store, encoder: EncoderChoice, files: Mapping[str, Path]
) -> tuple[FeatureExtraction, EncoderChoice]:
    extraction = FeatureExtractionService(
        store, settings.cache, settings.weights, choose(settings.device, settings.runtime)
    )
    return extraction, offline.prepared(extraction, store, encoder, files)
