"""Labels in and out, through the page."""

import numpy as np
import onnxruntime
from playwright.sync_api import expect

from tests.page.visitor import files
from tests.support.client import until
from tests.support.files import write
from tests.support.palette import pictures, truth


def test_an_allowed_folder_is_imported_with_its_labels(me, deployment, folder):
    write(folder, {**(images := pictures(2)), "red/broken.png": b"not a picture"})
    project = deployment.project()
    page = me.open(project)
    for name in ("Folder on the server", str(deployment.root), folder.name):
        me.button(name).click()
    page.get_by_label("take their names as labels").check()
    me.button("Import this folder").click()
    expect(me.card("Import")).to_contain_text("Folder imported")
    expect(page.locator(".failures strong")).to_have_text(["red/broken.png"])
    assert until(project.labels).items() >= {name: truth(name) for name in images}.items()


def test_labels_are_imported_from_a_file_and_a_bad_row_is_named(me, project):
    me.expected.append("422")
    project.upload(pictures(1))
    page = me.open(project, "Start")
    table = files({"labels.csv": b"id,label\nred/0.png,red\nblue/0.png,navy\nabsent.png,red\n"})
    me.choose("Choose a labels file", table)
    expect(page.locator(".failures")).to_contain_text("absent.png")
    assert project.labels() == {}
    page.get_by_label("Add classes").check()
    page.get_by_label("Leave out rows").check()
    me.choose("Choose a labels file", table)
    expect(page.get_by_text("2 labels imported")).to_be_visible()
    assert project.labels() == {"red/0.png": "red", "blue/0.png": "navy"}


def test_every_export_downloads_and_a_refusal_is_shown(me, project):
    project.upload(images := pictures(2))
    project.label(list(images))
    page = me.open(project, "Overview")
    saved = []
    for offer in me.card("Export").locator(".formats button").all():
        with page.expect_download() as download:
            offer.click()
        saved.append(download.value.path().read_bytes())
    assert len(set(saved)) == 6
    assert saved[0] == project.get("export").content
    refused = project.get("export/model")
    me.expected.append(str(refused.status_code))
    me.button("Model as ONNX").click()
    expect(me.card("Export").get_by_role("alert")).to_have_text(refused.json()["detail"])
    page.get_by_label("Without its encoder").check()
    with page.expect_download() as download:
        me.button("Model as ONNX").click()
    assert download.value.suggested_filename == f"model-{project.status()['model_version']}.onnx"
    model = onnxruntime.InferenceSession(download.value.path().read_bytes())
    scores = model.run(["probabilities"], {"vectors": np.float32([project.vectors()[name] for name in images])})[0]
    assert scores.argmax(axis=1).tolist() == [0, 0, 1, 1, 2, 2]
