"""Data folders and backups that earlier releases wrote."""

import pytest

from tests.formats import archive
from tests.support.client import ok
from tests.support.deployment import Deployment
from tests.support.palette import picture
from whichnext.cli import backing_up
from whichnext.services.coordinator.db import migrations
from whichnext.shared.settings import Settings

SINCE_POSTGRES_AND_BACKUPS = [revision for revision in archive.REVISIONS if revision >= "0010"]


def check(folder, questions, **settings):
    """It answers as it did, and the work goes on from there."""
    with Deployment(folder, **settings) as deployment:
        assert archive.wrong_answers(deployment.http, questions) == []
        project = deployment.project("colours")
        before, labels = project.status(), project.labels()
        project.upload({"blue/later.png": picture("blue")})
        assert set(project.ids(9)) == {"blue/later.png", "blue/6.png", "red/6.png"}
        project.label(["blue/later.png"])
        assert ok(project.post("models"))["labels"] == len(labels) + 1
        assert project.status()["model_version"] == before["model_version"], "the pin holds"
        deployment.coordinator.repairs.look(everywhere=True)
        deployment.sweep()
        assert archive.wrong_answers(deployment.http, [one for one in questions if "predict" in one["path"]]) == []


def test_the_newest_revision_has_a_fixture():
    assert migrations.newest() in archive.REVISIONS, "Run `python -m tests.formats.write`, and commit what it writes."


@pytest.mark.parametrize("revision", archive.REVISIONS)
def test_a_data_folder_opens_whole(tmp_path, revision):
    check(tmp_path, archive.unpack(revision, tmp_path))


@pytest.mark.parametrize("revision", SINCE_POSTGRES_AND_BACKUPS)
def test_a_postgres_database_opens_whole(tmp_path, revision, postgres_url):
    questions = archive.unpack(revision, tmp_path)
    archive.move_to_postgres(revision, tmp_path, postgres_url)
    check(tmp_path, questions, database_url=postgres_url)


@pytest.mark.parametrize("revision", SINCE_POSTGRES_AND_BACKUPS)
def test_a_backup_restores_whole(tmp_path, revision):
    questions = archive.unpack(revision, tmp_path / "old")
    backing_up.restore(Settings(data=tmp_path / "data"), tmp_path / "old" / "backup", None, None)
    check(tmp_path, questions)


def test_one_changed_label_is_noticed(tmp_path):
    questions = archive.unpack("0001", tmp_path)
    with Deployment(tmp_path) as deployment:
        deployment.project("colours").label({"green/1.png": "red"})
        assert any("'green' is now 'red'" in fault for fault in archive.wrong_answers(deployment.http, questions))
