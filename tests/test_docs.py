"""The docs' examples run, and their lists are complete."""

import re
from pathlib import Path

from tests.support.deployment import Process
from tests.support.files import write
from tests.support.palette import pictures
from whichnext.services.query_strategy.registry import STRATEGIES

DOCS = Path(__file__).parent.parent / "docs"


def test_the_plugins_of_the_docs_work_as_an_installed_package(tmp_path):
    code = "\n".join(re.findall(r"```python\n(.*?)```", (DOCS / "extending.md").read_text(), re.DOTALL))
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
