"""Several annotators, and tokens with a role."""

from datetime import datetime, timedelta

from playwright.sync_api import expect

from tests.support.client import ok, until
from tests.support.palette import pictures, truth


def link(project, **request):
    token = ok(project.post(f"{project.server}/tokens", json={"project": project.name, **request}))["token"]
    return f"{project.server}/#token={token}"


def test_an_annotator_s_link_allows_labelling_alone_until_it_is_revoked(me, visitor, project):
    project.upload(pictures(4))
    page = me.open(project, "Team")
    me.card("New token").get_by_label("Lasts").select_option(label="A week")
    me.card("New token").get_by_label("Name").fill("<b>one")
    me.press("Enter")
    address = page.get_by_label("Sign-in link").input_value()
    me.press("Escape")
    (made,) = [one for one in ok(project.get(f"{project.server}/tokens"))["items"] if one["project"] == project.name]
    assert datetime.fromisoformat(made["expires_at"]) - datetime.fromisoformat(made["created_at"]) == timedelta(7)
    expect(me.card("Tokens")).to_contain_text("ends")

    guest = visitor()
    guest.page.goto(address)
    expect(guest.page.get_by_role("navigation").get_by_role("link")).to_have_text(["Label", "Grid"])
    kept, _ = guest.label(2)
    guest.press("ArrowLeft")
    guest.type("pink\n")
    guest.saving()
    assert (project.labels(), len(project.status()["classes"])) == ({kept: truth(kept)}, 3)
    guest.go("Grid")
    expect(guest.page.get_by_role("checkbox").first).to_be_checked()
    guest.page.goto(f"{project.server}/#/overview/other")
    expect(guest.image).to_be_visible()
    guest.button("Settings").click()
    expect(guest.page.get_by_label("Your name")).to_have_value("<b>one")
    expect(guest.page.get_by_label("Your name")).not_to_be_editable()
    assert guest.errors == []

    expect(me.card("Annotators").get_by_role("row").nth(1)).to_contain_text("<b>one1")
    guest.expected.append("401")
    me.button("Revoke <b>one").click()
    me.button("Revoke").click()
    expect(guest.page.get_by_text("did not accept that token")).to_be_visible()


def test_an_unsent_answer_waits_for_a_token_that_may_send_it(me, project):
    project.upload(pictures(2))
    one, two = (link(project, role="annotator", annotator=name) for name in ("one", "two"))
    me.expected.append("net::ERR_")
    me.page.route("**/labels", lambda route: route.abort())
    me.page.goto(one)
    (first,) = me.label(1)
    me.saving("1 waiting")
    me.page.goto("about:blank")
    me.page.unroute("**/labels")
    me.page.goto(two)
    (second,) = me.label(1)
    assert until(project.labels).keys() == {second}
    me.page.goto(one)
    until(lambda: first in project.labels())


def test_other_tokens_are_offered_only_what_they_may_do(me, project):
    me.page.goto(link(project, role="predict"))
    expect(me.page.get_by_text("This token is for a program")).to_be_visible()
    me.page.goto(link(project, role="administrator"))
    expect(me.button("Choose files")).to_be_visible()
    expect(me.button("Folder on the server")).to_have_count(0)
    for view in ("Review", "Audit", "Overview", "Team"):
        me.go(view)
    expect(me.card("Tokens")).to_contain_text("Yours")
    expect(me.page.get_by_label("For all projects")).to_have_count(0)


def test_disagreements_are_settled_in_review_and_in_browsing(me, project):
    project.upload(pictures(1))
    page = me.open(project, "Team")
    page.get_by_label("People for each image").fill("2")
    page.get_by_role("combobox", name="On").select_option("share")
    page.get_by_label("Share, %").fill("100")
    me.press("Enter")
    until(lambda: (project.status()["opinions"], project.status()["opinions_on"]) == (2, 1))
    project.label(["red/0.png", "green/0.png", "blue/0.png"], annotator="one")
    project.label({"red/0.png": "blue", "green/0.png": "green", "blue/0.png": "blue"}, annotator="two")
    expect(me.card("Annotators").get_by_role("row").nth(2)).to_have_text("two3367%")
    page.get_by_role("link", name="Review 1 disagreement").click()
    expect(page.locator(".said")).to_have_text(["onered", "twoblue"])
    me.press("2")
    expect(page.get_by_text("That was all")).to_be_visible()
    assert project.labels()["red/0.png"] == "green"
    me.press("ArrowLeft")
    me.saving()
    assert project.counts()["disputed"] == 1

    me.go("Overview")
    expect(page.get_by_title("red/0.png")).to_have_text("Tied")
    page.get_by_title("blue/0.png").click()
    me.press("1")
    me.saving()
    assert project.labels()["blue/0.png"] == "red"
