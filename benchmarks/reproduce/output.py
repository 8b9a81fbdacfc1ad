"""Tables as Markdown, and plots as small PNG files."""

from contextlib import contextmanager

from matplotlib import rc_context
from matplotlib.figure import Figure


def table(title, header, rows):
    lines = [header, ["---"] * len(header), *rows]
    print(f"\n{title}\n", *(f"| {' | '.join(map(str, line))} |" for line in lines), sep="\n", flush=True)


@contextmanager
def plot(arguments, name, panels=1):
    """Yields one axes for each panel, and writes `name`.png into --out."""
    with rc_context({"axes.spines.top": False, "axes.spines.right": False, "axes.grid": True, "grid.alpha": 0.25}):
        figure = Figure(figsize=(max(6, 3.8 * panels), 3.6), layout="constrained")
        yield figure.subplots(1, panels, squeeze=False)[0]
        arguments.out.mkdir(parents=True, exist_ok=True)
        figure.savefig(arguments.out / f"{name}.png", dpi=90)
