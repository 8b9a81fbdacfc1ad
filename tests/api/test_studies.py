"""People against the machine."""

import io
import uuid
from collections import Counter

import httpx
import numpy as np
import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from tests.support.client import ok, refusal, until
from tests.support.palette import encoded, pictures, truth

COLOURS = ["red", "green", "blue"]


@pytest.fixture
def labelled(project):
    """Each file names its class in its metadata too."""
    files = {}
    for name, data in pictures(6).items():
        (notes := PngInfo()).add_text("Title", f"class-{truth(name)}")
        files[name] = encoded(Image.open(io.BytesIO(data)), pnginfo=notes)
    project.upload(files)
    project.label(list(files))
    return project


def finished(project, **request):
    study = ok(project.post("studies", json={"length": 12, **request}))
    return until(lambda: (now := ok(project.get(f"studies/{study['id']}")))["state"] != "running" and now)


class Guest(httpx.Client):
    """Has the link and no token."""

    def __init__(self, study):
        self.url = study["link"].replace("#", "/")
        super().__init__(base_url=self.url, verify=False)
        self.me = f"people/{uuid.uuid4().hex}"

    def join(self, name="someone"):
        return ok(self.put(self.me, json={"name": name}))

    def guess(self, position, guess):
        return self.post(f"{self.me}/guesses", json={"position": position, "guess": guess})

    def colours(self, count):
        files = (self.get(f"pictures/{position}").content for position in range(count))
        return [COLOURS[np.asarray(Image.open(io.BytesIO(data))).mean(axis=(0, 1)).argmax()] for data in files]


def test_people_and_the_learner_are_scored_on_one_sequence_and_no_label_changes(labelled):
    before = labelled.labels(), ok(labelled.get("labels", params={"id": "red/0.png"}))
    study = finished(labelled)
    assert (study["state"], study["machine"]) == ("done", {"accuracy": 1, "curve": [1, 1, 1]})
    for name, mistakes, length in (("careful", 0, 12), ("hasty", 2, 12), ("quitter", 3, 3)):
        with Guest(study) as guest:
            seen = guest.colours(15)
            assert (seen[:3], set(Counter(seen[3:]).values())) == (COLOURS, {4})
            guest.join(name)
            for position, colour in enumerate(seen[3 : 3 + length]):
                turns = ok(guest.guess(position, (COLOURS.index(colour) + (position < mistakes)) % 3))
            assert bool(turns["standing"]) == (length == 12)
    study = ok(labelled.get("studies"))["items"][0]
    assert study["people"] == {"accuracy": pytest.approx(11 / 12), "curve": [0.9, 0.95, 1]}
    assert [(one["name"], one["answered"]) for one in study["participants"]][1:] == [("hasty", 12), ("quitter", 3)]
    ok(labelled.delete(f"studies/{study['id']}/people/{study['participants'][1]['number']}"))
    assert ok(labelled.get(f"studies/{study['id']}"))["people"]["accuracy"] == 1
    assert (labelled.labels(), ok(labelled.get("labels", params={"id": "red/0.png"}))) == before


def test_an_answer_is_told_only_after_its_guess_which_then_stands(labelled):
    with Guest(finished(labelled)) as guest:
        refusal(guest.guess(0, 0), 404)
        assert guest.join() == {"guesses": [], "answers": [], "standing": None}
        assert "in order" in refusal(guest.guess(1, 0), 409)
        refusal(guest.guess(0, 3), 422)
        turns = ok(guest.guess(0, 1))
        assert (turns["guesses"], turns["answers"]) == ([1], [COLOURS.index(guest.colours(4)[3])])
        assert ok(guest.guess(0, 2)) == guest.join() == turns


def test_a_link_reveals_no_names_opens_nothing_else_and_ends_with_its_study(labelled, deployment):
    study = finished(labelled, hide_names=True)
    with Guest(study) as guest:
        assert ok(guest.get(guest.url)) == {
            "title": "People against the machine",
            "classes": ["Class 1", "Class 2", "Class 3"],
            "length": 12,
        }
        assert b"class-" in guest.get(labelled.images()[0]["url"]).content
        assert not [position for position in range(15) if b"class-" in guest.get(f"pictures/{position}").content]
        for position in (-1, 15):
            refusal(guest.get(f"pictures/{position}"), 404)
        key = study["link"].partition("#")[2]
        refusal(guest.get(f"{labelled.url}/studies", headers={"Authorization": f"Bearer {key}"}), 401)
        refusal(guest.get(f"{deployment.url}/study/{study['id']}"), 404)
        assert "1 MiB" in refusal(guest.put(guest.me, files={"files": bytes(2**20)}), 413)
        refusal(deployment.project().get(f"studies/{study['id']}"), 404)
        ok(labelled.delete(f"studies/{study['id']}"))
        assert "has ended" in refusal(guest.get("pictures/0"), 404)
    with Guest(finished(labelled)) as guest:
        ok(labelled.delete(labelled.url))
        assert "has ended" in refusal(guest.get(guest.url), 404)


def test_the_study_s_learner_gets_the_names_only_if_people_do(labelled, deployment, monkeypatch):
    training, fits = deployment.coordinator.backend.training, []
    fit = training.fit
    ok(labelled.post("models"))
    monkeypatch.setattr(training, "fit", lambda request: fits.append(request) or fit(request))
    for request in ({}, {"hide_names": True, "learner": "svm"}):
        assert finished(labelled, **request)["machine"]["accuracy"] == 1
    fits = [(one.learner.name, one.names is not None, len(one.rows)) for one in fits if "/evidence/" in one.key]
    assert fits == [(*asked, known) for asked in (("auto", True), ("svm", False)) for known in range(3, 15)]


def test_a_study_that_cannot_be_made_says_why(labelled, deployment):
    assert "auto" in refusal(labelled.post("studies", json={"learner": "oracle"}), 422)
    assert "not a class" in refusal(labelled.post("studies", json={"classes": ["red", "pink"]}), 422)
    assert "two classes" in refusal(labelled.post("studies", json={"classes": ["red"]}), 409)
    labelled.configure(classes=["pink"])
    assert "more of pink" in refusal(labelled.post("studies", json={"classes": ["red", "pink"]}), 409)
    assert "Label more" in refusal(deployment.project().post("studies"), 409)
    assert "has tags" in refusal(deployment.project(task="multi").post("studies"), 409)
    assert ok(labelled.get("studies"))["items"] == []
    assert finished(labelled, length=300)["length"] == 15
