"""The `whichnext` command, with a count of its SQL. Importing SQLAlchemy and numpy for that adds to every start."""

import os
import time

import numpy as np
from sqlalchemy import Engine, event

VARIABLE = "BENCHMARK_COUNTERS"
STATEMENTS, LONGEST_WRITE = range(2)
_WRITES = ("BEGIN IMMEDIATE", "INSERT", "UPDATE", "DELETE")


def counters(path, mode):
    """Two numbers that this process writes and the benchmark reads."""
    return np.memmap(path, np.float64, mode, shape=2)


def _count_into(shared):
    @event.listens_for(Engine, "before_cursor_execute")
    def statement(connection, _cursor, text, *_):
        shared[STATEMENTS] += 1
        if text.startswith(_WRITES):
            connection.info.setdefault("writing", time.perf_counter())

    @event.listens_for(Engine, "commit")
    @event.listens_for(Engine, "rollback")
    def end(connection):
        if began := connection.info.pop("writing", None):
            shared[LONGEST_WRITE] = max(shared[LONGEST_WRITE], time.perf_counter() - began)


def main():
    from whichnext.cli.main import main as whichnext

    _count_into(memoryview(counters(os.environ[VARIABLE], "r+")))
    whichnext()


if __name__ == "__main__":
    main()
