"""Opening a fixture, and putting its questions to a server.

An archive holds `data/`, `answers.json` and, from the first format that had backups, `backup/`.
"""

import hashlib
import io
import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import alembic.command
import numpy as np
from sqlalchemy import create_engine, inspect

from tests.support.client import ok
from whichnext.services.coordinator.db import migrations
from whichnext.services.coordinator.db.schema import metadata

FOLDER = Path(__file__).parent
SUFFIX = ".tar.xz"
REVISIONS = sorted(path.name.removesuffix(SUFFIX) for path in FOLDER.glob(f"*{SUFFIX}"))
ANSWERS = "answers.json"
_TOLERANCE = 1e-3  # another processor rounds differently, and the SVM's kernel of revision 0001 did by 2e-4


def unpack(revision, folder):
    """Gives its questions, each with its answer."""
    with tarfile.open(FOLDER / f"{revision}{SUFFIX}") as archive:
        archive.extractall(folder, filter="data")
    return json.loads((folder / ANSWERS).read_text())


def move_to_postgres(revision, folder, url):
    """The rows of an unpacked fixture, in tables that the revisions up to its own have built."""
    file = folder / "data" / "whichnext.db"
    engine = create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    with closing(sqlite3.connect(file)) as source, engine.begin() as target:
        alembic.command.upgrade(migrations.config(target), revision)
        built = inspect(target).get_table_names()
        for table in (table.name for table in metadata.sorted_tables if table.name in built):
            rows = source.execute(f"SELECT * FROM {table}")
            columns = ", ".join(f'"{column[0]}"' for column in rows.description)
            with target.connection.cursor().copy(f"COPY {table} ({columns}) FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
            if '"id"' in columns:
                last = source.execute(f"SELECT max(id) FROM {table} WHERE typeof(id) = 'integer'").fetchone()[0]
                last = (source.execute("SELECT seq FROM sqlite_sequence WHERE name = ?", [table]).fetchone() or [last])[
                    0
                ]
                target.exec_driver_sql("SELECT setval(pg_get_serial_sequence(%s, 'id'), %s)", (table, last))
    engine.dispose()
    file.unlink()


def ask(http, question):
    """The answer as JSON can hold it, without the server's address."""
    files = [("files", (name, bytes.fromhex(data))) for name, data in question.get("files", {}).items()]
    headers = {"Authorization": f"Bearer {question['token']}"} if "token" in question else {}
    method = "POST" if files or "json" in question else "GET"
    response = http.request(method, question["path"], json=question.get("json"), files=files, headers=headers)
    kind = response.headers["content-type"]
    if not response.is_success:
        return {"status": response.status_code}
    if kind == "application/json":
        return json.loads(json.dumps(ok(response)).replace(str(http.base_url).rstrip("/"), ""))
    if kind == "application/x-npz":
        return {name: array.tolist() for name, array in np.load(io.BytesIO(response.content)).items()}
    return hashlib.sha256(response.content).hexdigest()


def wrong_answers(http, questions):
    return [fault for one in questions for fault in _differences(one["answer"], ask(http, one), one["path"])]


def _differences(then, now, where):
    """A later release may add fields."""
    if isinstance(then, dict) and isinstance(now, dict):
        for name, value in then.items():
            yield from _differences(value, now.get(name), f"{where} {name}")
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for index, pair in enumerate(zip(then, now, strict=True)):
            yield from _differences(*pair, f"{where} {index}")
    elif not (abs(then - now) <= _TOLERANCE if type(then) is type(now) is float else then == now):
        yield f"{where}: {then!r:.200} is now {now!r:.200}"
