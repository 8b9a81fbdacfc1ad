"""Indoor against outdoor from the objects in a picture, on scene15."""

import time
from dataclasses import replace

import numpy as np
from sklearn.metrics import confusion_matrix

from benchmarks import data
from benchmarks.reproduce import output
from whichnext import offline, wiring
from whichnext.cli.simulating import embedded
from whichnext.shared.api.projects import ProjectConfig
from whichnext.shared.settings import Settings
from whichnext.simulation.labelled_files import LabelledFiles, labelled_files
from whichnext.simulation.replay import Replay
from whichnext.simulation.trial import draw_trial

# A model-labelled grouping. Industrial is left out: it shows both halls and yards.
INDOOR = {"Bedroom", "Kitchen", "LivingRoom", "Office", "Store"}
LEFT_OUT = "Industrial"
EACH = 60

# Fixed before any score was seen: COCO's furniture, electronics, appliances and "indoor" group.
INDOOR_OBJECTS = {
    *("chair", "couch", "potted plant", "bed", "dining table", "toilet"),
    *("tv", "laptop", "mouse", "remote", "keyboard", "cell phone"),
    *("microwave", "oven", "toaster", "sink", "refrigerator"),
    *("book", "clock", "vase", "scissors", "teddy bear", "hair drier", "toothbrush"),
}
OBJECTS = ProjectConfig(encoder="objects")
OBJECTS_MLP = OBJECTS.model_copy(update={"learner": "mlp"})
PUBLISHED = OBJECTS_MLP.model_copy(
    update={"learner_options": {"hidden": 4, "epochs": 100, "learning_rate": 0.05, "penalty": 0}}
)
VOC_OBJECTS = [
    *("airplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow", "dining table", "dog"),
    *("horse", "motorcycle", "person", "potted plant", "sheep", "couch", "train", "tv"),
]
SEEDS = 5
TIMED = 28


def add_options(parser):
    parser.add_argument("--indoor-time", action="store_true", help="only time the indoor experiment's encoders")


def sample(folder):
    found, random, groups = labelled_files(folder), np.random.default_rng(0), {}
    for scene in sorted({*found.answers.values()} - {LEFT_OUT}):
        names = random.permutation([name for name in found.files if found.answers[name] == scene])[:EACH]
        groups |= dict.fromkeys(names.tolist(), "indoor" if scene in INDOOR else "outdoor")
    return LabelledFiles(folder, {name: found.files[name] for name in groups}, groups)


def of_objects(dataset, names):
    """As from a detector that knows only these."""
    (view,) = dataset.encoder.views
    fewer = view.model_copy(update={"size": len(names), "objects": names})
    vectors = dataset.vectors[:, [view.objects.index(name) for name in names]]
    return replace(dataset, vectors=vectors, encoder=dataset.encoder.model_copy(update={"views": [fewer]}))


def learnt(coordinator, dataset, config, trial):
    with Replay(coordinator, dataset, config, replace(trial, start=trial.pool)) as replay:
        return replay.score().confusion


def confusions(coordinator, objects, default, trial):
    """By method, on the held-out images. Class 0 is indoor."""

    def of(answers):
        return confusion_matrix(objects.labels[trial.test], np.broadcast_to(answers, trial.test.shape), labels=[0, 1])

    seen = of_objects(objects, sorted(INDOOR_OBJECTS)).vectors[trial.test] > 0.5
    return {
        "Majority answer": of(np.bincount(objects.labels[trial.pool]).argmax()),
        "Any-instance rule": of(np.where(seen.any(axis=1), 0, 1)),
        "objects + mlp, 20-4-1 as published": learnt(coordinator, of_objects(objects, VOC_OBJECTS), PUBLISHED, trial),
        "objects + mlp, 80-4-1": learnt(coordinator, objects, PUBLISHED, trial),
        "objects + mlp, defaults": learnt(coordinator, objects, OBJECTS_MLP, trial),
        "objects + auto": learnt(coordinator, objects, OBJECTS, trial),
        "siglip2-base + auto": learnt(coordinator, default, data.DEFAULT, trial),
    }


def seconds_each(extraction, config, calls):
    started = time.perf_counter()
    count = sum(len(list(offline.embed_files(extraction, config.encoder_choice(), call, {}))) for call in calls)
    return f"{(time.perf_counter() - started) / count:.3f}"


def time_encoders(arguments, found):
    extraction, rows = wiring.feature_extraction(Settings(cache=arguments.cache)), []
    some = dict(list(found.files.items())[:: len(found.files) // TIMED])
    ways = [{name: path} for name, path in some.items()], [some]
    for config in (OBJECTS, data.DEFAULT):
        seconds_each(extraction, config, [some])  # loads it
        rows.append([config.encoder, *(seconds_each(extraction, config, calls) for calls in ways)])
    output.table(f"scene15: seconds for each image, file to vector, n = {len(some)}", ["", "Alone", "In bulk"], rows)


def compare(arguments, found):
    objects, default = (embedded(Settings(cache=arguments.cache), found, config) for config in (OBJECTS, data.DEFAULT))
    with data.coordinator(arguments) as coordinator:
        runs = [confusions(coordinator, objects, default, draw_trial(objects.labels, seed)) for seed in range(SEEDS)]
    accuracy = {name: np.array([np.trace(one[name]) / one[name].sum() for one in runs]) for name in runs[0]}
    rows = []
    for name, values in accuracy.items():
        confusion = sum(one[name] for one in runs)
        recalls = np.diag(confusion) / confusion.sum(axis=1)
        rows.append([name, f"{values.mean():.3f} ± {values.std(ddof=1):.3f}", *(f"{share:.3f}" for share in recalls)])
    title = (
        f"scene15, {len(objects.labels)} images: held-out accuracy, mean ± deviation over {SEEDS} splits of 72 to 28"
    )
    output.table(title, ["Method", "Accuracy", "Recall, indoor", "Recall, outdoor"], rows)
    with output.plot(arguments, "indoor") as (axes,):
        values = np.array(list(accuracy.values()))
        axes.errorbar(values.mean(axis=1), list(accuracy), xerr=values.std(axis=1, ddof=1), fmt="o", capsize=3)
        axes.axvline(0.935, color="grey", linestyle="--")
        axes.set(xlabel="Held-out accuracy\n(dashed: published, on other data)")
        axes.invert_yaxis()


def run(arguments):
    (time_encoders if arguments.indoor_time else compare)(arguments, sample(arguments.data / "scene15"))
