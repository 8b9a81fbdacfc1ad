"""`whichnext simulate`."""

import sys
from pathlib import Path
from typing import Any

import numpy as np

from whichnext.cli import embedding, terminal
from whichnext.cli.terminal import console
from whichnext.shared.api.base import printable
from whichnext.shared.api.projects import ProjectConfig
from whichnext.shared.contracts.extraction import FeatureExtraction
from whichnext.shared.options import parse
from whichnext.shared.settings import Settings
from whichnext.simulation import experiment as experiments
from whichnext.simulation import report
from whichnext.simulation.dataset import Dataset, class_folders, class_of
from whichnext.simulation.experiment import Experiment
from whichnext.simulation.replay import scratch_coordinator
from whichnext.simulation.table import read_table
from whichnext.simulation.vector_cache import cached_vectors

__all__ = ["Experiment", "embedded_folder", "simulate"]


def simulate(
    settings: Settings, path: Path, label_column: str | None, config: dict[str, Any], experiment: Experiment, out: Path
) -> None:
    terminal.show_log()
    base = parse(ProjectConfig, {"encoder": settings.encoder, **config})
    table = None if path.is_dir() else read_table(path, label_column)
    classes = table.classes if table else sorted(set(map(class_of, class_folders(path).files)))
    with scratch_coordinator(settings) as coordinator:
        configs = experiments.configurations(coordinator, base, experiment, classes)
        out.mkdir(parents=True, exist_ok=True)
        dataset = table or embedded_folder(coordinator.backend.extraction, settings.cache, path, base)
        with terminal.progress() as progress:
            bar = progress.add_task("Simulating", total=None)
            results = experiments.run(
                coordinator,
                dataset,
                configs,
                experiment,
                lambda done, total: progress.update(bar, completed=done, total=total),
            )
    report.write(out, dataset, experiment, results)
    rows = report.summary(results)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    sys.stdout.buffer.write("".join("  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in rows).encode())
    console.print(f"The report is {out / 'report.html'}")


def embedded_folder(extraction: FeatureExtraction, cache: Path, folder: Path, config: ProjectConfig) -> Dataset:
    found, encoder = class_folders(folder), config.encoder_choice()
    embedding.report_errors(found.errors)
    identity = extraction.describe(encoder).identity
    with cached_vectors(cache, folder, identity) as known:
        vectors = embedding.with_progress(extraction, encoder, found.files, known)
    answers = [printable(class_of(name)) for name in vectors]
    return Dataset.of(folder.resolve().name, np.stack(list(vectors.values())), answers, identity)
