"""`whichnext embed`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from whichnext import offline
from whichnext.cli import terminal
from whichnext.cli.terminal import console
from whichnext.services.feature_extraction.service import FeatureExtractionService
from whichnext.shared import folders, npz
from whichnext.shared.api.base import printable
from whichnext.shared.api.projects import ProjectConfig
from whichnext.shared.arrays import Array
from whichnext.shared.contracts.extraction import EncoderChoice, FeatureExtraction
from whichnext.shared.errors import Invalid
from whichnext.shared.files import whole_file
from whichnext.shared.options import parse
from whichnext.shared.settings import Settings
from whichnext.shared.store import Store


def embed(settings: Settings, folder: Path, out: Path, config: dict[str, Any]) -> None:
    terminal.show_log()
    encoder = parse(ProjectConfig, {"encoder": settings.encoder, **config}).encoder_choice()
    found = folders.scan(folder)
    report_errors(found.errors)
    if not found.files:
        raise Invalid(f"There are no images in {folder}. Check the path.")
    with whole_file(out) as file:  # opened first, so that a path that cannot be written fails before the work
        extraction = FeatureExtractionService(Store.at(settings.store()), settings.cache, settings.weights)
        info = extraction.describe(encoder)
        vectors = with_progress(extraction, encoder, found.files, {})
        npz.write(file, list(vectors), info.dimensions, vectors.values())
    failed = len(found.files) + len(found.errors) - len(vectors)
    console.print(f"{len(vectors)} vectors are in {out}; {failed} files failed; {found.passed_over} passed over.")
    console.print(f"Encoder identity: {info.identity}")


def report_errors(errors: Mapping[str, str]) -> None:
    for name, error in errors.items():
        console.print(printable(f"{name}: {error}"))


def with_progress(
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
