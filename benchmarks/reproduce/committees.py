"""Wu, Sheng, Zhao and Cui's comparison of three measures of a committee's disagreement, in batches of five."""

import json
import string
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.ft2font import FT2Font
from PIL import Image, ImageFont

from benchmarks import data
from benchmarks.protocol import scores_at
from benchmarks.reproduce.output import plot, table
from whichnext.shared.api.projects import ProjectConfig
from whichnext.shared.store import digest
from whichnext.simulation.dataset import Dataset
from whichnext.simulation.trial import Trial

STRATEGIES = {"MDS": "vote-margin", "nEQB": "normalized-vote-entropy", "EQB": "vote-entropy", "random": "random"}
SIZES = (5, 10, 15, 20)
CHARACTERS = string.ascii_uppercase + string.digits
FACES = 64
BATCH = 5


@dataclass(frozen=True)
class Plan:
    pool: int
    start: int
    budgets: range  # the label counts that are scored
    seeds: int
    together: int = 1  # so many neighbouring items stay on one side of the split


PLANS = {
    "fonts": Plan(36 * len(CHARACTERS), 50, range(60, 241, 30), 5, together=len(CHARACTERS)),
    "usps": Plan(5000, 36, range(51, 302, 50), 5),
    "letter": Plan(10000, 65, range(100, 401, 50), 5),
}


def add_options(parser):
    parser.add_argument("--fonts", type=Path, default=Path("/usr/share/fonts"), help="a folder of TTF and OTF files")
    parser.add_argument("--committee-seeds", type=int, help="in place of each set's own number")


def bitmap(font, character):
    """The glyph's ink, stretched over 5 x 7 cells. A cell is on if it has at least 40% of the fullest one's ink."""
    mask = font.getmask(character)
    glyph = Image.frombytes("L", mask.size, bytes(mask))
    cells = np.asarray(glyph.crop(glyph.getbbox()).resize((5, 7), Image.Resampling.BOX))
    return (cells >= 0.4 * cells.max()).ravel()


def is_latin(path):
    """Symbol fonts keep other glyphs under the letters' codes."""
    face = FT2Font(str(path))
    return all(map(face.get_char_index, map(ord, CHARACTERS))) and face.get_glyph_name(face.get_char_index(65)) == "A"


def rendered(folder):
    files = {path.name: path for path in folder.rglob("*") if path.suffix.lower() in (".ttf", ".otf")}
    faces = [files[name] for name in sorted(files) if is_latin(files[name])]
    if len(faces) < FACES:
        sys.exit(f"{folder} has {len(faces)} Latin font faces, and {FACES} are needed. Name another with --fonts.")
    fonts = [ImageFont.truetype(faces[i], 64) for i in np.random.default_rng(0).permutation(len(faces))[:FACES]]
    bitmaps = np.array([bitmap(font, character) for font in fonts for character in CHARACTERS], np.float32)
    return Dataset.of("fonts", 2 * bitmaps - 1, list(CHARACTERS * FACES), None)


def trial(dataset, plan, seed):
    """The starting labels are one of each class, and then any."""
    random = np.random.default_rng(seed)
    order = random.permutation(np.arange(len(dataset.labels)).reshape(-1, plan.together)).ravel()
    pool = random.permutation(order[: plan.pool])
    first = pool[np.unique(dataset.labels[pool], return_index=True)[1]]
    start = np.concatenate([first, pool[~np.isin(pool, first)]])[: plan.start]
    return Trial(seed, np.sort(pool), np.sort(order[plan.pool :]), start, dataset.labels)


def curves(arguments, coordinator, dataset, plan, strategy, size=10):
    """[seeds, budgets] of test accuracy in percent. Each curve is kept in --cache."""
    options = {} if strategy == "random" else {"committee_size": size}
    # The committee's members never cross-validate, so neither does the model that is scored.
    config = ProjectConfig(
        learner="svm", learner_options={"cross_validate": False}, strategy=strategy, strategy_options=options
    )
    steps, found = range(plan.start + BATCH, plan.budgets[-1] + 1, BATCH), []
    for seed in range(arguments.committee_seeds or plan.seeds):
        run = repr((digest(dataset.vectors.tobytes()), plan.pool, plan.start, plan.budgets, strategy, options, seed))
        path = arguments.cache / "committees" / f"{digest(run.encode())[:24]}.json"
        if not path.exists():
            scores = scores_at(coordinator, dataset, config, trial(dataset, plan, seed), steps, plan.budgets)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps([100 * score.accuracy for score in scores]))
        found.append(json.loads(path.read_text()))
    return np.array(found)


def spread(values):
    return f"{values.mean():.1f} ± {values.std(ddof=min(1, len(values) - 1)):.1f}"


def compare(axes, name, plan, results):
    for label, values in results.items():
        axes.errorbar(plan.budgets, values.mean(axis=0), values.std(axis=0), label=label, marker=".", capsize=2)
    axes.set(title=name, xlabel="Labels", ylabel="Test accuracy, %")
    axes.legend(frameon=False)
    rows = [
        [label, *map(spread, values.T), spread(values[:, -1] - results["random"][:, -1])]
        for label, values in results.items()
    ]
    title = f"{name}: test accuracy in % by labels, mean ± deviation over {len(results['random'])} seeds"
    table(title, ["Strategy", *plan.budgets, "Last, less random's"], rows)


def size_study(arguments, coordinator, fonts):
    plan, rows = PLANS["fonts"], []
    with plot(arguments, "committee-sizes") as (axes,):
        for label in ("MDS", "nEQB", "EQB"):
            last = np.array([curves(arguments, coordinator, fonts, plan, STRATEGIES[label], n)[:, -1] for n in SIZES])
            axes.errorbar(SIZES, last.mean(axis=1), last.std(axis=1), label=label, marker="o", capsize=3)
            rows.append([label, *map(spread, last)])
        axes.set(title=f"fonts, {plan.budgets[-1]} labels", xlabel="Members", ylabel="Test accuracy, %", xticks=SIZES)
        axes.legend(frameon=False)
    table(f"fonts: test accuracy in % at {plan.budgets[-1]} labels, by committee size", ["Strategy", *SIZES], rows)


def run(arguments):
    datasets = {name: rendered(arguments.fonts) if name == "fonts" else data.load(arguments, name) for name in PLANS}
    with data.coordinator(arguments) as coordinator:
        with plot(arguments, "committees", len(PLANS)) as panels:
            for axes, (name, plan) in zip(panels, PLANS.items(), strict=True):
                results = {
                    label: curves(arguments, coordinator, datasets[name], plan, strategy)
                    for label, strategy in STRATEGIES.items()
                }
                compare(axes, name, plan, results)
        size_study(arguments, coordinator, datasets["fonts"])
