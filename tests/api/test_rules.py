"""Labels from rules over objects, and the objects that drive a prediction. Red is a couch, green a tv, blue a car."""

import pytest

from tests.support import yolo
from tests.support.client import ok, refusal, until
from tests.support.files import write
from tests.support.palette import picture, pictures, truth

INDOOR = "sofa or tv, and no car: indoor"


@pytest.fixture
def rooms(deployment, folder):
    detector = write(folder, {"detector.onnx": yolo.colour_detector()}) / "detector.onnx"
    options = {"encoder": "objects", "encoder_options": {"detector": str(detector)}}
    return deployment.project(classes=["indoor", "outdoor"], learner="mlp", **options)


def said(project, key="label"):
    return {(truth(item["id"]), str(item[key]), item["source"]) for item in project.images(state="labeled")}


def becomes(project, expected, key="label"):
    until(lambda: said(project, key) == expected, 20)


def test_rules_label_what_is_there_and_what_arrives_and_leave_the_rest_to_people(rooms):
    rooms.upload(pictures(3, ("red", "cyan")))
    rooms.configure(rules=[INDOOR])
    becomes(rooms, {("red", "indoor", "rule")})
    rooms.upload(pictures(3, ("lime",)))
    becomes(rooms, {("red", "indoor", "rule"), ("lime", "indoor", "rule")})
    assert set(map(truth, rooms.ids(10))) == {"cyan"}
    rooms.configure(rules=["otherwise: Outdoor", "couch: indoor"])
    becomes(rooms, {("red", "indoor", "rule"), ("lime", "outdoor", "rule"), ("cyan", "outdoor", "rule")})
    rooms.configure(rules=[])
    becomes(rooms, set())


def test_a_persons_answer_wins_whenever_it_came(rooms):
    rooms.upload(pictures(1, ("red", "lime", "yellow")))
    rooms.label({"red/0.png": "outdoor"})
    rooms.configure(rules=[INDOOR])
    until(lambda: rooms.counts()["labeled"] == 3)
    rooms.label({"lime/0.png": "outdoor"}, annotator="rule")
    ok(rooms.post("labels", json={"labels": [{"id": "yellow/0.png", "skip": True}]}))
    assert said(rooms) == {("red", "outdoor", "human"), ("lime", "outdoor", "human")}
    ok(rooms.delete("labels/red/0.png"))
    assert ("red", "indoor", "rule") in said(rooms)
    events = ok(rooms.get("labels", params={"id": "lime/0.png"}))["items"]
    assert [(event["source"], event["annotator"]) for event in events] == [("rule", None), ("human", "rule")]


@pytest.mark.parametrize("learner", ["mlp", "auto"])
def test_rule_labels_train_and_a_prediction_names_its_objects(rooms, learner):
    rooms.configure(rules=[INDOOR, "otherwise: outdoor"], learner=learner)
    colours = ("red", "lime", "blue", "magenta", "black")
    rooms.upload({f"{colour}/{seed}.png": picture(colour, seed) for colour in colours for seed in range(6)})
    until(lambda: rooms.counts()["labeled"] == 30)
    assert ok(rooms.post("models"))["labels"] == 30
    inside, outside = rooms.predict_files({"a.png": picture("red", 9), "b.png": picture("magenta", 9)})
    assert (inside["label"], inside["objects"][0]["name"]) == ("indoor", "couch")
    assert (outside["label"], outside["objects"][0]["name"]) == ("outdoor", "car")
    assert inside["objects"][0]["score"] > 0.75 and inside["objects"][0]["effect"] > (0.3 if learner == "mlp" else 0)


def test_each_rule_gives_its_own_tag(rooms):
    rooms.configure(task="multi", learner="auto", rules=["couch: indoor", "car: outdoor"])
    rooms.upload(pictures(1, ("red", "magenta", "black")))
    becomes(rooms, {("red", "['indoor']", "rule"), ("magenta", "['indoor', 'outdoor']", "rule")}, "labels")


def test_rules_follow_a_renamed_class_and_hold_it(rooms):
    rooms.configure(rules=[INDOOR])
    ok(rooms.post("classes/rename", json={"name": "indoor", "to": "inside: home"}))
    assert "A rule gives" in refusal(rooms.delete("classes/inside: home"), 409)
    rooms.upload(pictures(1, ("red",)))
    becomes(rooms, {("red", "inside: home", "rule")})


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"rules": ["coach: indoor"]}, "It knows: couch."),
        ({"rules": ["couch: garage"]}, "'garage' is not a class"),
        ({"rules": [INDOOR], "encoder": "palette"}, "need the encoder `objects`"),
    ],
)
def test_a_rule_that_cannot_work_is_refused(rooms, settings, cause):
    assert cause in refusal(rooms.put(rooms.url, json=settings), 422)
    assert rooms.status()["rules"] == []
