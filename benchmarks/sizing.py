"""What a pool costs in disk, memory and time, with synthetic vectors in a project of the default encoder.

With `--sizes` alone and WHICHNEXT_DATABASE_URL set to an empty database, it gives the size of a row in PostgreSQL.
"""

import argparse
import io
import os
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import rounds, server, synthetic
from whichnext.shared.settings import DEFAULT_ENCODER

VIEWS, CLASSES, LABELS, BLOCK, FILES = 6, 20, 500, 5_000, 10_000


def data_folder(running):
    command = running.process.cmdline()
    return Path(command[command.index("--data") + 1])


def megabytes(folder, pattern):
    return sum(path.stat().st_size for path in folder.glob(pattern) if path.is_file()) / 1e6


def load_encoder(http):
    """By embedding one picture. Supplied vectors must name the identity that this gives."""
    Image.new("RGB", (224, 224), "teal").save(picture := io.BytesIO(), "PNG")
    http.post("/images", files={"files": ("-1", picture.getvalue())})
    while not (status := http.get("/projects/default").json())["counts"]["embedded"]:
        assert not status.get("problem"), status["problem"]
        time.sleep(0.2)
    return status["encoder_identity"]


def grow(http, start, stop, identity):
    """Each view is drawn by itself, so all say something about the class."""
    for at in range(start, stop, BLOCK):
        views = [synthetic.block(at + view * CLASSES * 10**7, BLOCK, CLASSES) for view in range(VIEWS)]
        server.add_vectors(http, np.arange(at, at + BLOCK).astype(str), np.hstack(views), encoder=identity)


def pools(sizes):
    with server.serve() as running, running.client() as http:
        http.put("/projects/default", json={"classes": [*map(str, range(CLASSES))], "encoder": DEFAULT_ENCODER})
        identity = load_encoder(http)
        for start, size in zip([0, *sizes], sizes, strict=False):
            grow(http, start, size, identity)
            server.post_labels(http, {str(i): synthetic.label_of(i, CLASSES) for i in range(LABELS)})
            server.next_ids(http, 10, lease_seconds=0)
            with running.watched(lambda client: None) as (_, resident):
                seconds = rounds.annotate(running, CLASSES, 10, str(size))
            mapped = running.process.memory_info().shared / 1e9  # on Linux
            print(f"{size:,} images, round: {server.spread(seconds)}")
            print(f"  status: {server.spread([server.timed(http.get, '/projects/default') for _ in range(5)])}")
            searches = [server.timed(http.post, "/search", json={"id": "0"}) for _ in range(3)]
            print(f"  search: {server.spread(searches)}")
            print(f"  resident {max(resident):.2f} GB, of which mapped files {mapped:.2f} GB")
            store = {kind: megabytes(data_folder(running), f"store/projects/*/{kind}/*") for kind in ("vectors", "*")}
            print(f"  vectors {store['vectors']:.0f} MB, all the store {store['*']:.0f} MB", flush=True)


def database():
    """Rows of real files, which also hold a path and a digest."""
    with tempfile.TemporaryDirectory() as folder, server.serve("--allow-root", folder) as running:
        names = [f"camera-{index % 10}/2026-01-01T00-00-00-{index:08}.png" for index in range(FILES)]
        for index, name in enumerate(names):
            (Path(folder) / name).parent.mkdir(exist_ok=True)
            Image.new("RGB", (8, 8), index).save(Path(folder) / name)
        with running.client() as http:
            http.put("/projects/default", json={"encoder": "external"})
            before = stored_bytes(running)
            job = http.post("/imports", json={"source": folder}).json()
            while http.get(f"/jobs/{job['id']}").json()["state"] != "done":
                time.sleep(0.2)
            server.add_vectors(http, names, np.random.default_rng(0).random((FILES, 4)))
            print(f"database: {(stored_bytes(running) - before) / FILES:.0f} bytes for each image")


def stored_bytes(running):
    if url := os.environ.get("WHICHNEXT_DATABASE_URL"):
        import psycopg

        with psycopg.connect(url) as connection:
            return connection.execute("SELECT pg_database_size(current_database())").fetchone()[0]
    with closing(sqlite3.connect(data_folder(running) / "whichnext.db")) as connection:
        return connection.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()[
            0
        ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="*", default=[10_000, 100_000], help=f"multiples of {BLOCK}")
    if sizes := parser.parse_args().sizes:
        pools(sorted(sizes))
    database()


if __name__ == "__main__":
    main()
