"""Writing an experiment's results: CSV files, plots, and one HTML page that needs nothing beside it."""

import base64
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

import numpy as np

from whichnext.shared import spreadsheet
from whichnext.simulation import plots
from whichnext.simulation.dataset import Dataset
from whichnext.simulation.experiment import BASELINE, Curves, Experiment
from whichnext.simulation.scoring import shares

Table = list[Sequence[str]]

_CSS = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2330; background: #fff; max-width: 62rem; margin: 2rem auto;
       padding: 0 1rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .7rem; border-bottom: 1px solid #dde2ea; text-align: right }
td { white-space: nowrap }
th:first-child, td:first-child { text-align: left }
img { max-width: 100% }
.beside { display: flex; flex-wrap: wrap; gap: 1.5rem; align-items: flex-start }
.beside img { width: 34rem }
"""


def summary(results: dict[str, Curves]) -> Table:
    """At the last label count: the mean, and the standard deviation over seeds."""
    baseline, measures = results.get(BASELINE), next(iter(results.values())).measures
    table: Table = [["Strategy", "Labels", *measures.values(), *(["Labels saved against random"] if baseline else [])]]
    for name, curves in results.items():
        cells = [
            f"{curves.of(measure)[:, -1].mean():.3f} ± {curves.of(measure)[:, -1].std():.3f}" for measure in measures
        ]
        if baseline:
            saved = curves.labels_saved(baseline)
            cells.append("" if curves is baseline else "n/a" if saved is None else f"{saved:.0%}")
        table.append([name, str(curves.labels[-1]), *cells])
    return table


def write(out: Path, dataset: Dataset, experiment: Experiment, results: dict[str, Curves]) -> None:
    _write_tables(out, dataset, results)
    _write_page(out, dataset, experiment, results)


def _write_tables(out: Path, dataset: Dataset, results: dict[str, Curves]) -> None:
    columns = ("accuracy", "map", *(("f1", "precision", "recall", "recalled") if dataset.tagged else ()))
    curves_rows = (
        (name, str(seed), str(point.labels), *(_number(getattr(point, column)) for column in columns))
        for name, curves in results.items()
        for seed, run in enumerate(curves.runs)
        for point in run
    )
    _csv(out / "curves.csv", ("strategy", "seed", "labels", *columns), curves_rows)
    class_rows = ((name, *row) for name, curves in results.items() for row in _by_class(dataset, curves))
    _csv(out / "classes.csv", ("strategy", "class", "precision", "recall"), class_rows)
    if not dataset.tagged:
        confusions = {name: curves.total("confusion") for name, curves in results.items()}
        confusion_rows = (
            (name, dataset.classes[true], dataset.classes[predicted], str(confusion[true, predicted]))
            for name, confusion in confusions.items()
            for true, predicted in np.argwhere(confusion)
        )
        _csv(out / "confusion.csv", ("strategy", "true", "predicted", "count"), confusion_rows)


def _write_page(out: Path, dataset: Dataset, experiment: Experiment, results: dict[str, Curves]) -> None:
    measures = next(iter(results.values())).measures

    def figure(file: str, png: bytes, description: str) -> str:
        (out / file).write_bytes(png)
        return f'<img alt="{escape(description)}" src="data:image/png;base64,{base64.b64encode(png).decode()}">'

    title = escape(f"Simulated labelling of {dataset.name}")
    parts = [f"<h1>{title}</h1><p>{escape(_method(dataset, experiment))}</p>", _html_table(summary(results))]
    parts.append(
        "<p>Labels saved is how many fewer a strategy needs to reach random sampling's best mean in the first measure; "
        "n/a where it never does, or where that took no labels.</p>"
        if BASELINE in results
        else "<p>To see the labels saved against random sampling, add <code>random</code> to the strategies.</p>"
    )
    parts.append("<h2>Learning curves</h2><p>The mean over seeds, in a band of one standard deviation.</p>")
    for measure, words in list(measures.items())[:2]:
        parts.append(figure(f"{measure}.png", plots.learning_curves(results, measure, words), words))
    for number, (name, curves) in enumerate(results.items(), 1):
        matrix = ""
        if not dataset.tagged:
            png = plots.confusion_matrix(curves.total("confusion"), dataset.classes)
            matrix = figure(f"confusion-{number}.png", png, "Confusion matrix")
        table = _html_table([("Class", "Precision", "Recall"), *_by_class(dataset, curves)])
        parts.append(f'<h2>{escape(name)} at {curves.labels[-1]} labels</h2><div class="beside">{matrix}{table}</div>')
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
    head += f"<title>{title}</title><style>{_CSS}</style>"
    page = f'<!doctype html><html lang="en"><head>{head}</head><body>{"".join(parts)}</body></html>'
    (out / "report.html").write_text(page, encoding="utf-8", errors="replace")


def _method(dataset: Dataset, experiment: Experiment) -> str:
    scored = f"a held-out {experiment.test_share:.0%}" if experiment.test_share else "the unlabelled rest of the pool"
    seen = dataset.encoder.identity if dataset.encoder else f"{dataset.vectors.shape[1]} features"
    if dataset.test is not None:
        scored = f"its own {len(dataset.test):,} test items"
    if dataset.tagged:
        scored += f", each given its {experiment.top_k} best tags" if experiment.top_k else ", at the tags' thresholds"
    return (
        f"{len(dataset.labels):,} items in {len(dataset.classes)} classes, as "
        f"{seen}. Learner: {experiment.learner}. "
        f"Batches of {experiment.batch}, from {experiment.start_per_class} labels a class, with "
        f"{experiment.noise:.0%} of answers wrong. Scored on {scored}. Seeds: {experiment.seeds}."
    )


def _by_class(dataset: Dataset, curves: Curves) -> Table:
    right, *totals = curves.total("tallies")
    precisions, recalls = (map(_number, shares(right, total)) for total in totals)
    return list(zip(dataset.classes, precisions, recalls, strict=True))


def _number(value: float) -> str:
    return "" if np.isnan(value) else f"{value:.4f}"


def _csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    path.write_bytes(spreadsheet.lines([header, *rows]).encode())


def _html_table(table: Table) -> str:
    def row(cells: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    return f"<table>{row(table[0], 'th')}{''.join(row(cells, 'td') for cells in table[1:])}</table>"
