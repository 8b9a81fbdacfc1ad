"""The serving model changes again and again while callers keep predicting."""

import itertools
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.client import ProjectClient, ok, until
from tests.support.deployment import TOKEN
from tests.support.palette import picture, pictures, truth
from whichnext.services.coordinator.background.janitor import Janitor

COLOURS = ["red", "green", "blue"]


def test_a_hundred_swaps_fail_no_prediction_and_names_always_match_the_scores(deployment):
    project, chance = deployment.project(classes=["spare", *COLOURS], use_names=False), random.Random(0)
    project.upload(files := pictures(40))
    project.label(list(pictures(4)))
    unlabelled = [name for name in chance.sample(list(files), len(files)) if name not in pictures(4)]
    vector, new = project.vectors()["green/39.png"].tolist(), picture("blue")
    names, classes, served, stop = {colour: colour for colour in COLOURS}, {}, [], threading.Event()
    janitor = Janitor(deployment.coordinator.backend, grace=2)

    def keep_predicting(body):
        with ProjectClient(deployment.url, TOKEN, project.name) as client:
            while not stop.wait(0.01):
                served.append(ok(client.post("predict", **body)))

    def retrain():
        project.label({(name := unlabelled.pop()): names[truth(name)]})

    def rename():
        colour = chance.choice(COLOURS)
        ok(project.post("classes/rename", json={"name": names[colour], "to": (to := f"{colour} {len(classes)}")}))
        names[colour] = to

    def shift_columns():
        """A class goes, the first time one from before all others, and another comes."""
        spare = next(name for name in project.status()["classes"] if name.startswith("spare"))
        ok(project.delete(f"classes/{spare}"))
        project.configure(classes=[*names.values(), f"spare {len(classes)}"])

    def swap(step):
        """Gives the version that serves afterwards."""
        listed = ok(project.get("models"))
        if step == "roll back":
            version = chance.choice([one["version"] for one in listed["items"][-20:-1] if one["version"] > first])
            return ok(project.put("models/serving", json={"version": version}))["serving"]
        step()
        ok(project.post("models"))
        return ok(project.put("models/serving", json={"version": "latest"}))["serving"]

    first = ok(project.post("models"))["version"] - 1
    bodies = [
        {"json": {"ids": ["red/39.png", "green/39.png", "blue/39.png"]}},
        {"json": {"ids": ["green/vector"], "vectors": [vector]}},
        {"files": [("files", ("blue/new.png", new))]},
    ]
    steps = itertools.cycle([retrain, rename, retrain, "roll back", shift_columns])
    with ThreadPoolExecutor() as threads:
        callers = [threads.submit(keep_predicting, body) for body in bodies]
        try:
            for count, step in enumerate(itertools.islice(steps, 100)):
                before, version = len(served), swap(step)
                classes |= {one["version"]: one["classes"] for one in ok(project.get("models"))["items"]}
                until(
                    lambda before=before, version=version: (
                        any(one["model_version"] == version for one in served[before:])
                        or any(caller.done() for caller in callers)
                    ),
                    pause=0.005,
                )
                if count % 20 == 19:
                    janitor.sweep(with_images=False)
        finally:
            stop.set()
    for caller in callers:
        caller.result()

    first_scores = {}
    for answer in served:
        for one in answer["predictions"]:
            assert one["scores"].keys() == set(classes[answer["model_version"]])
            assert max(one["scores"], key=one["scores"].get) == one["label"]
            assert one["label"].split()[0] == truth(one["id"])
            assert first_scores.setdefault((answer["model_version"], one["id"]), one["scores"]) == pytest.approx(
                one["scores"]
            )
    assert len({answer["model_version"] for answer in served}) >= 80
    assert len(ok(project.get("models"))["items"]) < len(classes), "some were thinned out meanwhile"
