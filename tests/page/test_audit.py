"""Advice, audits and automatic labels."""

import csv

import pytest
from playwright.sync_api import expect

from tests.support.client import ok, until
from tests.support.palette import blobs, picture, pictures, tagged, tags_of


def drawn(project):
    return [item["id"] for item in project.batch(1000, lease_seconds=0)["items"] if "audit" in item]


def exported(me, labels):
    me.page.get_by_label("Labels to export").select_option(label=labels)
    with me.page.expect_download() as download:
        me.button("CSV").click()
    return list(csv.DictReader(download.value.path().read_text().splitlines()))


@pytest.fixture
def trained(external):
    ids, vectors = blobs(150)
    vectors[::10] = blobs(150, spread=4)[1][::10]
    external.add(ids, vectors)
    external.label(ids[1::15])
    return external


def test_images_fetched_ahead_give_way_to_an_audit_that_someone_else_starts(me, project):
    project.upload(images := {**pictures(3), "red/last.png": picture("red")})
    project.label(list(images)[:9:3])
    page = me.open(project)
    expect(page.locator(".advice")).to_contain_text("sure")
    audit = ok(project.post("audits", json={"n": 7}))["id"]
    for _ in range(7):
        expect(page.locator(".advice")).to_contain_text(f"Your own viewDrawn at random for audit {audit}")
        expect(me.button("Accept")).to_be_disabled()
        me.label(1)
    expect(me.card("Advice")).to_contain_text("Done")
    assert ok(project.get(f"audits/{audit}"))["accuracy"]["estimate"] == 1


def test_the_advised_audit_starts_from_the_label_view(me, external):
    external.add(*blobs(300))
    external.label(["a/0", "b/0", "c/0"])
    while external.status()["advice"]["action"] != "audit_now":
        assert external.counts()["labeled"] < 150
        external.label(external.ids(10))
        ok(external.post("models"))
    page = me.open(external)
    size = external.status()["advice"]["audit_size"]
    me.button(f"Audit {size} images").click()
    expect(page.locator(".reason")).to_contain_text("Drawn at random")
    assert [audit["n"] for audit in ok(external.get("audits"))["items"]] == [size]


def test_an_audit_is_started_extended_read_exported_and_discarded(me, trained):
    trained.configure(classes=["<i>never"])
    page = me.open(trained, "Audit")
    page.get_by_label("Images", exact=True).fill("10")
    page.get_by_label("Most error").fill("7")
    me.press("Enter")
    expect(page.locator(".headline")).to_have_text("0 of 10 answered")
    trained.label(drawn(trained))
    expect(page.locator(".headline")).to_contain_text("No image can be labelled for you at 7% error")
    page.get_by_label("More images").fill("200")
    me.press("Enter")
    expect(page.locator(".headline")).to_have_text("10 of 210 answered")
    trained.label(drawn(trained))
    (audit,) = ok(trained.get("audits"))["items"]
    made = audit["auto_label"]["count"]
    rest = f"; look at these {210 - made} yourself" if made < 210 else ""
    expect(page.locator(".headline")).to_have_text(
        f"These {made} images are labelled for you with at most 7% error{rest}."
    )
    expect(page.locator(".caution")).to_contain_text("does not speak for <i>never")
    expect(page.locator(".matrix td[title]")).to_have_text([str(cell["count"]) for cell in audit["confusion"]])
    expect(me.card("By class").get_by_role("row").nth(1)).to_contain_text(f"a{audit['classes'][0]['audited']}")
    page.get_by_label("Wanted error").fill("1")
    me.press("Enter")
    note = ok(trained.get(f"audits/{audit['id']}", params={"max_error": 0.01}))["note"]
    expect(me.card("Another bound")).to_contain_text(note)

    page.get_by_role("link", name="See the automatic labels").click()
    expect(page.locator(".tile .source")).to_have_text(["Auto"] * 24)
    expect(me.card("Labelled")).to_contain_text(f"240 by people · {made} automatic")
    assert [row["source"] for row in exported(me, "Only automatic and rule labels")] == ["auto"] * made
    expect(me.card("Export")).to_contain_text("at most 7% error. That does not speak for <i>never")
    assert len(exported(me, "The labels that people gave")) == 240

    me.go("Audit")
    me.button("Discard").click()
    page.get_by_role("dialog").get_by_role("button", name="Discard").click()
    expect(me.card("No audit yet")).to_be_visible()
    assert (trained.counts()["auto"], trained.counts()["labeled"]) == (0, 240)


def test_tags_take_thresholds_and_an_audit_for_each_and_for_a_rare_one(me, deployment):
    project = deployment.project(classes=list("abc"), encoder="external", task="multi")
    ids, vectors = tagged(200)
    project.add(ids, vectors)

    def answer(names):
        ok(project.post("labels", json={"labels": [{"id": name, "labels": tags_of(name)} for name in names]}))

    answer(ids[:50])
    page = me.open(project, "Audit")
    page.get_by_text("Set thresholds").click()
    me.card("Thresholds").get_by_label("b").fill("29")
    me.press("Enter")
    assert until(lambda: project.status()["thresholds"]) == {"b": 0.29}
    page.get_by_label("Rare tag").select_option("c")
    page.get_by_label("Bound each tag").check()
    page.get_by_label("Most error").fill("20")
    page.get_by_label("Images", exact=True).fill("100")
    me.press("Enter")
    expect(page.locator(".headline")).to_have_text("0 of 100 answered")
    answer(drawn(project))
    expect(page.locator(".headline")).to_contain_text("at most 20% error for each tag")
    expect(page.get_by_text("Recall of c")).to_be_visible()
    expect(me.card("By tag").get_by_role("rowheader")).to_have_text(list("abc"))
