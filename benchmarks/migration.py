"""The first start on a large database of each earlier stored format.

python -m benchmarks.migration [--images 1000000]

The rows of a fixture are multiplied, and a tenth of the new images have a label.
"""

import argparse
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

from sqlalchemy import func, select

from tests.formats import archive
from tests.support.postgres import Cluster
from whichnext.services.coordinator.db import migrations, transfer
from whichnext.services.coordinator.db.database import Database
from whichnext.services.coordinator.db.schema import tallies

_MORE_IMAGES = """
    WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < :count)
    INSERT INTO images (project_id, name, rank, digest, size, stage, row, answer, class_id, added_at)
    SELECT 1, 'camera/' || hex(randomblob(8)) || '.jpg', abs(random()), hex(randomblob(32)), 1, 1, 1000 + n,
           n % 10 = 0, CASE WHEN n % 10 = 0 THEN 1 + n % 3 END, n
    FROM numbers
"""


def measure(folder, revision, count, cluster):
    archive.unpack(revision, folder)
    with closing(sqlite3.connect(file := folder / "data" / "whichnext.db")) as database, database:
        database.execute("PRAGMA cache_size = -500000")
        database.execute(_MORE_IMAGES, {"count": count})
    size, url = file.stat().st_size, cluster.database() if cluster else transfer.sqlite_url(file)
    if cluster:
        archive.move_to_postgres(revision, folder, url)
    started, computed = time.perf_counter(), time.process_time()
    with closing(Database(url)) as db, db.read() as connection:
        report = f"{time.perf_counter() - started:.1f} s"
        assert connection.scalar(select(func.sum(tallies.c.size)).where(tallies.c.class_id == 0)) > count
        if not cluster:
            log = Path(f"{file}-wal").stat().st_size
            report += f", {time.process_time() - computed:.1f} s of CPU"
            report += f"; {size / 1e6:.0f} MB needed a log of {log / 1e6:.0f} MB"
    return report


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=1_000_000)
    images = parser.parse_args().images
    with Cluster() as postgres:
        older = [revision for revision in archive.REVISIONS if revision != migrations.newest()]
        for start, server in [*((revision, None) for revision in older), (older[-1], postgres)]:
            with tempfile.TemporaryDirectory() as scratch:
                print(
                    f"{'PostgreSQL' if server else 'SQLite'} from {start}:",
                    measure(Path(scratch), start, images, server),
                    flush=True,
                )
