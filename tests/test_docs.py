"""The docs' examples run, and their lists are complete."""

import re

from typer.main import get_command

from tests.support.deployment import Process
from tests.support.docs import DOCS, examples
from tests.support.files import write
from tests.support.palette import pictures
from whichnext.cli.main import app
from whichnext.services.query_strategy.registry import STRATEGIES

PAGES = [*DOCS.parent.glob("*.md"), *DOCS.glob("*.md")]


def test_the_plugins_of_the_docs_work_as_an_installed_package(tmp_path):
    code = examples("extending.md")
    points = {"strategies": "near-threshold", "learners": "centres", "encoders": "histogram"}
    entries = "".join(
        f"[whichnext.{group}]\n{name} = my_plugin:{name.upper().replace('-', '_')}\n" for group, name in points.items()
    )
    files = {
        "my_plugin.py": code,
        "my_plugin-1.dist-info/entry_points.txt": entries,
        "my_plugin-1.dist-info/METADATA": "Name: my-plugin\nVersion: 1\n",
    }
    site = write(tmp_path / "site", {name: text.encode() for name, text in files.items()})
    with Process("serve", "--data", tmp_path / "data", PYTHONPATH=site) as server, server.client() as project:
        project.configure(
            classes=["red", "green", "blue"], encoder="histogram", learner="centres", strategy="near-threshold"
        )
        project.upload(images := pictures(5))
        project.label(list(images)[::5])
        batch = project.batch(2, strategy_options={"threshold": 0.5})
        assert (batch["strategy"], "near the threshold" in batch["items"][0]["reason"]) == ("near-threshold", True)
        assert project.accuracy(list(images)) == 1


def test_every_strategy_is_documented():
    text = (DOCS / "strategies.md").read_text()
    assert [name for name in STRATEGIES.members if f"`{name}`" not in text] == []


def test_every_command_is_documented():
    text = (DOCS / "running.md").read_text()
    assert [name for name in get_command(app).commands if not re.search(f"`(whichnext )?{name}[ `]", text)] == []


def links(page):
    return [link for link in re.findall(r"\]\(([^)]+)\)", page.read_text()) if "://" not in link]


def test_every_link_leads_to_a_file_and_a_heading():
    def leads(page, link):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not (target.exists() and anchor):
            return target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
        return anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]

    assert [(page.name, link) for page in PAGES for link in links(page) if not leads(page, link)] == []


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in DOCS.glob("*.md")} - set(links(DOCS.parent / "README.md")) == set()
