"""Keeping PostgreSQL's picture of the tables current.

Its planner takes a project that it has not sampled yet for empty, and then reads all of it to find one image.
Autovacuum samples again only after a tenth of a table has changed, which a new project beside large ones may never do.
"""

import logging
import threading
import time
from collections import Counter
from typing import Any

from sqlalchemy import Engine, event

log = logging.getLogger(__name__)

_CHANGED_ROWS = 2000
_REST = 10  # times as long as the sampling took


class Statistics:
    def __init__(self, writer: Engine, sampler: Engine) -> None:
        self._sampler = sampler
        self._changed: Counter[str] = Counter()  # by table, since it was last sampled; only the writer touches it
        self._due: set[str] = set()
        self._wake, self._closed = threading.Event(), threading.Event()
        event.listen(writer, "after_cursor_execute", self._count, named=True)
        threading.Thread(target=self._run, daemon=True).start()

    def committed(self) -> None:
        for table in [table for table, rows in self._changed.items() if rows >= _CHANGED_ROWS]:
            del self._changed[table]
            self._due.add(table)
            self._wake.set()

    def close(self) -> None:
        self._closed.set()
        self._wake.set()

    def _count(self, cursor: Any, context: Any, **_: Any) -> None:
        if context.isinsert or context.isupdate or context.isdelete:
            self._changed[context.compiled.statement.table.name] += max(cursor.rowcount, 0)

    def _run(self) -> None:
        while self._wake.wait() and not self._closed.is_set():
            self._wake.clear()
            started = time.monotonic()
            try:
                while self._due:
                    with self._sampler.begin() as connection:
                        connection.exec_driver_sql(f'ANALYZE "{self._due.pop()}"')
            except Exception as error:
                log.warning("PostgreSQL's statistics were not refreshed: %s", error)
            if self._closed.wait(_REST * (time.monotonic() - started)):
                return
