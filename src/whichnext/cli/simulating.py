"""`whichnext simulate`."""

import sys
from pathlib import Path
from typing import Any

import numpy as np

from whichnext.cli import embedding, terminal
from whichnext.cli.terminal import console
from whichnext.shared.api.projects import ProjectConfig
from whichnext.shared.options import parse
from whichnext.shared.settings import Settings
from whichnext.simulation import experiment as experiments
from whichnext.simulation import report
from whichnext.simulation.dataset import Dataset, classes_of
from whichnext.simulation.experiment import Experiment
from whichnext.simulation.labelled_files import LabelledFiles, labelled_files
from whichnext.simulation.replay import scratch_coordinator
from whichnext.simulation.table import read_table

__all__ = ["Experiment", "embedded", "simulate"]


def simulate(
    settings: Settings, path: Path, label_column: str | None, config: dict[str, Any], experiment: Experiment, out: Path
) -> None:
    terminal.show_log()
    settings, config = embedding.with_named_files(settings, config)
    base = parse(ProjectConfig, {"encoder": settings.encoder, **config})
    tagged = base.task == "multi"
    source = labelled_files(path, label_column, tagged=tagged) or read_table(path, label_column, tagged=tagged)
    classes = source.classes if isinstance(source, Dataset) else classes_of([*source.answers.values()])
    with scratch_coordinator(settings) as coordinator:
        configs = experiments.configurations(coordinator, base, experiment, classes)
        out.mkdir(parents=True, exist_ok=True)
        dataset = source if isinstance(source, Dataset) else embedded(settings, source, base)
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


def embedded(settings: Settings, found: LabelledFiles, config: ProjectConfig) -> Dataset:
    embedding.report_errors(found.errors)
    vectors, info = embedding.cached_vectors_of(settings, found.folder, found.files, config)
    test = np.flatnonzero([name in found.test for name in vectors])
    answers = [found.answers[name] for name in vectors]
    return Dataset.of(
        found.folder.resolve().name, np.stack([*vectors.values()]), answers, info, test if len(test) else None
    )
