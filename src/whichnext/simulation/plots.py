"""The report's figures, as PNG."""

import io
import warnings

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.figure import Figure

from whichnext.shared.arrays import Array
from whichnext.simulation.experiment import BASELINE, Curves

_STYLE = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
_NAMED_CLASSES = 40


def learning_curves(results: dict[str, Curves], measure: str, title: str) -> bytes:
    """The mean over seeds, in a band of one standard deviation."""
    with rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(8, 4.5), layout="constrained")
        axes = figure.subplots()
        for index, (name, curves) in enumerate(results.items()):
            mean, spread = curves.of(measure).mean(axis=0), curves.of(measure).std(axis=0)
            colour = "grey" if name == BASELINE else colormaps["tab10"](index % 10)
            axes.plot(curves.labels, mean, ["-", "--", ":"][index // 10 % 3], marker=".", label=name, color=colour)
            axes.fill_between(
                curves.labels, mean - spread, np.minimum(mean + spread, 1), color=colour, alpha=0.15, lw=0
            )
        axes.set(xlabel="Labels", ylabel=title)
        axes.grid(alpha=0.25)
        figure.legend(loc="outside right upper", frameon=False)
        return _png(figure)


def confusion_matrix(confusion: Array, classes: list[str]) -> bytes:
    """Each row as shares of its true class."""
    with rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(6.5, 5.5), layout="constrained")
        axes = figure.subplots()
        shares = confusion / np.maximum(confusion.sum(axis=1, keepdims=True), 1)
        figure.colorbar(axes.imshow(shares, cmap="Blues", vmin=0, vmax=1), shrink=0.8, label="Share of the true class")
        axes.set(xlabel="Predicted", ylabel="True")
        if len(classes) <= _NAMED_CLASSES:
            short = [name[:24] for name in classes]
            axes.set_xticks(range(len(classes)), short, rotation=60, ha="right", rotation_mode="anchor", fontsize=8)
            axes.set_yticks(range(len(classes)), short, fontsize=8)
        return _png(figure)


def _png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # the font lacks some scripts; the tables have every name
        figure.savefig(buffer, format="png", dpi=120)
    return buffer.getvalue()
