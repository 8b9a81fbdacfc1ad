"""`whichnext token`."""

import csv
from datetime import datetime, timedelta

import httpx
from typer.testing import CliRunner

from tests.support.deployment import TOKEN, Process
from whichnext.cli.main import app
from whichnext.client.client import Client


def token(*arguments):
    result = CliRunner().invoke(app, ["token", *map(str, arguments)], env={"WHICHNEXT_TOKEN": TOKEN})
    assert result.exit_code == 0, (result.output, result.exception)
    return result.stdout


def test_a_token_made_without_a_server_works_in_one_until_it_is_revoked(tmp_path):
    with Client.local(tmp_path) as client:
        client.project("pets", encoder="external")
    assert token("--data", tmp_path) == f"{TOKEN}\n"
    secret = token(
        "create", "--role", "annotator", "--annotator", "Zoë", "--project", "pets", "--days", 2, "--data", tmp_path
    )
    headers = {"Authorization": f"Bearer {secret.strip()}"}
    with Process("serve", "--data", tmp_path) as server:
        assert httpx.get(f"{server.url}/whoami", headers=headers, timeout=60).json()["annotator"] == "Zoë"
        (row,) = csv.DictReader(token("--data", tmp_path, "list").splitlines())
        assert (row["name"], row["role"], row["project"]) == ("Zoë", "annotator", "pets")
        assert datetime.fromisoformat(row["expires_at"]) - datetime.fromisoformat(row["created_at"]) == timedelta(2)
        token("revoke", row["id"], "--data", tmp_path)
        assert httpx.get(f"{server.url}/whoami", headers=headers).status_code == 401
