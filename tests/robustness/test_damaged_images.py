"""A thousand damaged files among good ones, sent to a server process by each way in."""

import pytest

from tests.robustness import EFFORT, SEED
from tests.robustness.damage import damaged
from tests.support.files import write
from tests.support.palette import picture, truth

BATCH = 200


@pytest.fixture(scope="module")
def files():
    """Every tenth is good, and names its class."""
    mixed = {}
    for index, (name, data) in enumerate(damaged(1000 * EFFORT, SEED).items()):
        if index % 9 == 0:
            colour = ("red", "blue")[index % 2]
            mixed[f"{colour}/{index}.png"] = picture(colour, index)
        mixed[name] = data
    return mixed


def in_batches(files):
    pairs = list(files.items())
    return [dict(pairs[start : start + BATCH]) for start in range(0, len(pairs), BATCH)]


def is_good(name):
    return truth(name) in ("red", "blue")


def test_each_way_in_refuses_the_same_files_one_by_one_and_harms_no_other(capped, files):
    good = {name: data for name, data in files.items() if is_good(name)}
    alone, uploaded, imported = (capped.project(classes=["red", "blue"]) for _ in range(3))
    for batch in in_batches(good):
        alone.upload(batch)

    items = [item for batch in in_batches(files) for item in uploaded.upload(batch)]
    assert [item["id"] for item in items] == list(files)
    refused = {item["id"] for item in items if item["status"] == "rejected" and item["error"]}
    refused |= {item["id"] for item in uploaded.images(state="failed") if item["error"]}
    cut = {name for name in files if truth(name) == "cut"}
    assert len(cut & refused) > 0.9 * len(cut)  # a file with several frames may keep its first

    job = imported.import_files(source=str(write(capped.root / "damaged", files)))
    assert (job["state"], job["failed"]) == ("done", len(refused))
    assert {error["id"] for error in job["errors"] if error["error"]} <= refused

    expected = alone.vectors()
    for project in (uploaded, imported):
        vectors = project.vectors()
        assert vectors.keys() == files.keys() - refused
        assert all((vectors[name] == expected[name]).all() for name in good)

    alone.label(list(good)[:6])
    predictions = [item for batch in in_batches(files) for item in alone.predict_files(batch)]
    assert [item["id"] for item in predictions] == list(files)
    assert {item["id"] for item in predictions if item.get("error")} == refused
    assert all(item["label"] == truth(item["id"]) for item in predictions if is_good(item["id"]))

    for item in uploaded.images()[::10]:
        assert uploaded.get(item["url"]).status_code == 200
    assert "Traceback" not in capped.log.read_text()
