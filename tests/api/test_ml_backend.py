"""Label Studio's ML-backend protocol, called as Label Studio calls it."""

import httpx

from tests.support.client import ok, refusal
from tests.support.deployment import TOKEN
from tests.support.palette import blobs, pictures
from whichnext.shared import label_form
from whichnext.shared.label_studio import ID_KEY, choices, connection_name

FORM = """<View><Image name="img" value="$photo"/><Choices name="colour" toName="img">
    <Choice value="Red" alias="r"/><Choice value="blue"/></Choices></View>"""


def call(project, route, /, password=TOKEN, **body):
    url = f"{project.server}/label-studio/{project.name}/{route}"
    return httpx.request("POST" if body else "GET", url, json=body or None, auth=("anyone", password))


def predict(project, *data, form=FORM):
    tasks = [{"id": index, "data": item, "annotations": []} for index, item in enumerate(data)]
    return ok(call(project, "predict", tasks=tasks, project="3.1700000000", label_config=form, params={}))["results"]


def test_tasks_are_matched_to_the_pool_and_answered_in_the_forms_words(project):
    project.upload({**pictures(2), "top.png": pictures(1)["blue/0.png"]})
    run = {"connection": connection_name("3.1700000000"), "run": "1"}
    ok(project.post("connections", json=run))
    ok(project.post("connections/notes", json={**run, "notes": {"0": {"images": ["red/0.png"]}}}))
    results = predict(
        project,
        {"photo": "/data/upload/3/0a1b2c3d-top.png"},
        {ID_KEY: "blue/0.png", "photo": "red/0.png"},
        {"photo": "/data/local-files/?d=photos%2Fred%2F1.png"},
        {"photo": "/data/upload/3/0a1b2c3d-top.png"},
        {ID_KEY: "green/0.png"},
        {ID_KEY: "absent.png", "photo": "red/0.png"},
        {"photo": project.images()[0]["url"] + "?only-a-fetch-would-tell"},
        {},
    )
    found = [[choices(entry["result"], "colour") for entry in result] for result in results]
    assert found == [[["r"]], [["blue"]], [["r"]], [["blue"]], [], [], [], []]
    version = ok(call(project, "setup", project="3.1700000000"))["model_version"]
    assert (results[0][0]["model_version"], ok(call(project, "versions"))["versions"]) == (version, [version])
    assert results[0][0]["result"][0]["to_name"] == "img"


def test_tags_are_predicted_together(deployment):
    project = deployment.project(classes=list("abc"), encoder="external", task="multi")
    ids, vectors = blobs()
    project.add(ids, vectors)
    tags = [{"id": name, "labels": ["c"] if name[0] == "c" else ["a", "b"]} for name in ids[::2]]
    ok(project.post("labels", json={"labels": tags}))
    ok(project.post("models"))
    (result,) = predict(project, {ID_KEY: "a/1"}, form=label_form.new(list("abc"), multiple=True))
    assert sorted(choices(result[0]["result"])) == ["a", "b"]


def test_without_a_model_the_annotator_is_not_held_up(external):
    external.add(*blobs())
    assert (ok(call(external, "health"))["status"], predict(external, {ID_KEY: "a/0"})) == ("UP", [[]])


def test_basic_authentication_works_here_alone_and_a_bad_form_is_named(project):
    refusal(call(project, "health", password="wrong"), 401)
    refusal(httpx.get(project.url, auth=("anyone", TOKEN)), 401)
    assert "XML" in refusal(call(project, "predict", tasks=[], label_config="<View>"), 422)
    assert "<Choices>" in refusal(call(project, "predict", tasks=[], label_config="<View/>"), 422)
