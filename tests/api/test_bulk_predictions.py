import csv
import json

from tests.support.client import ok, refusal
from tests.support.deployment import TOKEN
from tests.support.files import write
from tests.support.palette import blobs, picture, pictures, tagged, tags_of, truth
from whichnext import Client


def result(project, job, **query):
    return project.get(f"predictions/{job['id']}", params=query)


def rows(project, **request):
    job = project.finished(ok(project.post("predictions", json=request)))
    return [*map(json.loads, result(project, job, format="jsonl").text.splitlines())]


def one_by_one(project, ids):
    """What /predict says, but for novelty."""
    return [{key: value for key, value in item.items() if "novel" not in key} for item in project.predict(ids=ids)]


def test_the_whole_pool_is_predicted_into_one_file(deployment, external, tmp_path):
    ids, vectors = blobs(1400)
    ids[5] = "=a/5"
    external.add(ids, vectors)
    external.label(ids[::200])
    version = ok(external.post("models"))["version"]
    with Client(deployment.url, TOKEN) as client:
        project = client.project(external.name)
        job = project.wait_for(project.predict_pool(top_k=1))
        assert (job.state, job.done, job.total) == ("done", 4200, 4200)
        ok(external.delete("images", params={"id": ids[-1]}))
        deployment.sweep()
        with project.save_predictions(job, tmp_path / "all.csv").open() as file:
            found = list(csv.DictReader(file))
    assert [row["id"] for row in found] == [*ids[:5], "'=a/5", *ids[6:-1]]
    assert {row["model_version"] for row in found} == {str(version)}
    assert sum(row["label"] == truth(row["id"]) for row in found) > 4100


def test_it_agrees_with_predict_for_a_version_of_an_earlier_encoder_too(project, folder):
    files = pictures(3)
    project.upload(files)
    project.import_files(source=str(write(folder, {"cut.png": picture("red")[:-100]})))
    project.label(list(files)[::3])
    version = ok(project.post("models"))["version"]
    *before, failed = rows(project)
    assert before == one_by_one(project, list(files))
    assert set(failed) == {"id", "error"}
    project.configure(encoder="coarse")
    assert rows(project, version=version) == [*before, failed]


def test_tags_are_predicted(deployment):
    project, (ids, vectors) = deployment.project(classes=list("abc"), encoder="external", task="multi"), tagged(40)
    project.add(ids, vectors)
    ok(project.post("labels", json={"labels": [{"id": name, "labels": tags_of(name)} for name in ids[:20]]}))
    ok(project.post("models"))
    assert rows(project) == one_by_one(project, ids)


def test_a_job_needs_a_model_starts_once_and_is_its_projects_own(project, external):
    assert "nothing to go on" in refusal(external.post("predictions"), 409)
    project.upload(pictures(1))
    first, again = (ok(project.post("predictions", headers={"Idempotency-Key": "k"})) for _ in range(2))
    assert first == again
    assert "no prediction job" in refusal(result(external, project.finished(first)), 404)
