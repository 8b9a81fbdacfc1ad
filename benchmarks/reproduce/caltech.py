"""Passive against active learning with Fisher vectors and an SVM, on Caltech-101 or PASCAL VOC."""

import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np
from defusedxml import ElementTree

from benchmarks import data
from benchmarks.protocol import scores_at
from benchmarks.reproduce.output import plot, table
from whichnext.cli.simulating import embedded
from whichnext.shared.api.projects import ProjectConfig
from whichnext.shared.settings import Settings
from whichnext.simulation import plots
from whichnext.simulation.dataset import Dataset
from whichnext.simulation.experiment import Curves
from whichnext.simulation.labelled_files import LabelledFiles, labelled_files
from whichnext.simulation.scoring import shares
from whichnext.simulation.trial import draw_trial

BALANCED = "entropy-balanced"
METHODS = {
    **{
        strategy: ProjectConfig(encoder="fisher", learner="svm", strategy=strategy)
        for strategy in ("random", "entropy", BALANCED)
    },
    "siglip2-base + auto": data.DEFAULT,
}
VOC_IMAGES = 1000


@dataclass(frozen=True)
class Plan:
    classes: int
    batch: int
    runs: int  # each on other classes, and from other starting labels
    test_share: float = 0  # 0 scores the rest of the pool


PLANS = (Plan(5, 2, 10), Plan(10, 10, 5), Plan(20, 20, 5), Plan(101, 202, 1))
# Scoring the rest flatters active learning, which takes the hard images out of it. A held-out part does not.
CONTROL = Plan(5, 2, 10, test_share=0.28)


def add_options(parser):
    parser.add_argument("--voc", type=Path, help="a folder with Annotations and JPEGImages, in place of Caltech-101")
    parser.add_argument("--caltech-memory", action="store_true", help="only measure the 101-class run's peak memory")


def voc_files(folder):
    """Images whose objects are all of one class, taken from the classes in turn."""
    by_class, annotations = defaultdict(list), sorted((folder / "Annotations").glob("*.xml"))
    for index in np.random.default_rng(0).permutation(len(annotations)):
        names = {name.text.strip() for name in ElementTree.parse(annotations[index]).iterfind("object/name")}
        if len(names) == 1:
            by_class[min(names)].append((f"{annotations[index].stem}.jpg", min(names)))
    if len(by_class) < PLANS[0].classes:
        sys.exit(f"{folder} has images of {len(by_class)} classes. Name the folder that holds Annotations.")
    answers = dict([pair for pair in chain(*zip_longest(*by_class.values())) if pair][:VOC_IMAGES])
    return LabelledFiles(folder, {name: folder / "JPEGImages" / name for name in answers}, answers)


def members(dataset, classes, seed):
    return np.isin(dataset.labels, np.random.default_rng(seed).permutation(len(dataset.classes))[:classes])


def subset(dataset, classes, seed):
    chosen = members(dataset, classes, seed)
    answers = [dataset.classes[label] for label in dataset.labels[chosen]]
    return Dataset.of(dataset.name, dataset.vectors[chosen], answers, dataset.encoder)


def curves(coordinator, dataset, config, plan):
    """From one label a class until half the pool is labelled."""
    size = min(members(dataset, plan.classes, seed).sum() for seed in range(plan.runs))
    half = int(size * (1 - plan.test_share)) // 2
    steps, runs = [*range(plan.classes, half, plan.batch), half], []
    for seed in range(plan.runs):
        part = subset(dataset, plan.classes, seed)
        trial = draw_trial(part.labels, seed, test_share=plan.test_share, start_per_class=1)
        runs.append(scores_at(coordinator, part, config, trial, steps, steps))
    return Curves(runs)


def report(name, plan, results):
    def row(method, found):
        accuracy, precision = found.of("accuracy"), found.of("map")
        gain = accuracy[:, -1] - results["random"].of("accuracy")[:, -1]
        means = accuracy[:, -1].mean(), precision[:, -1].mean(), accuracy.mean()
        error = f" ± {gain.std(ddof=1) / len(gain) ** 0.5:.3f}" if len(gain) > 1 else ""
        return [method, *(f"{mean:.3f}" for mean in means), f"{gain.mean():+.3f}{error}"]

    labels, scored = results["random"].labels[-1], "held out" if plan.test_share else "the rest"
    table(
        f"{name}, {plan.classes} classes, batches of {plan.batch}, n = {plan.runs}: {scored} at {labels} labels",
        ["Method", "Accuracy", "mAP", "Accuracy over the curve", "Accuracy less random's ± standard error"],
        [row(*result) for result in results.items()],
    )


def report_classes(arguments, name, classes, score):
    right, given, true = score.tallies
    rows = zip(classes, shares(right, given).round(2), shares(right, true).round(2), strict=True)
    table(f"{name}: the first run of {BALANCED}, at its end", ["Class", "Precision", "Recall"], rows)
    (arguments.out / f"{name}-confusion.png").write_bytes(plots.confusion_matrix(score.confusion, classes))


def compare(arguments):
    name = "voc" if arguments.voc else "caltech"
    files = voc_files(arguments.voc) if arguments.voc else labelled_files(arguments.data / "caltech101")
    settings = Settings(cache=arguments.cache)
    datasets = {config.encoder: embedded(settings, files, config) for config in (METHODS["random"], data.DEFAULT)}
    plans, results = [plan for plan in PLANS if plan.classes <= len(datasets["fisher"].classes)], {}
    with data.coordinator(arguments) as coordinator:
        for plan in [*plans, CONTROL]:
            results[plan] = {
                method: curves(coordinator, datasets[config.encoder], config, plan)
                for method, config in METHODS.items()
            }
            report(name, plan, results[plan])
    for measure, title in (("accuracy", "Accuracy on the rest"), ("map", "Mean average precision")):
        with plot(arguments, f"{name}-{measure}", len(plans)) as panels:
            for axes, plan in zip(panels, plans, strict=True):
                for method, found in results[plan].items():
                    axes.plot(found.labels, found.of(measure).mean(axis=0), label=method)
                axes.set(title=f"{plan.classes} classes", xlabel="Labels", ylim=(0, 1.02))
            panels[0].set(ylabel=title)
            panels[0].legend(frameon=False, loc="lower right")
    classes = subset(datasets["fisher"], plans[0].classes, 0).classes
    report_classes(arguments, name, classes, results[plans[0]][BALANCED].runs[0][-1])


def peak_memory(arguments):
    """Of `whichnext simulate` with an empty cache, so that the fit and the encoding count too. Not on Windows."""
    import resource

    folder, plan, started = arguments.data / "caltech101", PLANS[-1], time.perf_counter()
    options = f"--encoder fisher --learner svm --strategy {BALANCED} --seeds 1 --test-share 0 --start-per-class 1"
    options += f" --batch {plan.batch} --budget {len(labelled_files(folder).files) // 2}"
    with tempfile.TemporaryDirectory() as scratch:
        places = [folder, "--cache", scratch, "--out", scratch]
        subprocess.run([sys.executable, "-m", "whichnext", "simulate", *places, *options.split()], check=True)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    row = [f"{peak / 1e9:.2f}", f"{time.perf_counter() - started:.0f}"]
    table("caltech: every image encoded, and half of them labelled", ["Peak resident GB", "Seconds"], [row])


def run(arguments):
    (peak_memory if arguments.caltech_memory else compare)(arguments)
