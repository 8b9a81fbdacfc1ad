"""`whichnext serve` in a process of its own, which can be asked what it was doing when it died.

It is forked from one that has done the imports, so that a restart costs little.
"""

import multiprocessing
import os
import sys
import threading
from functools import wraps

import alembic.command
from sqlalchemy import Engine, event

import whichnext.cli.serving  # noqa: F401 (the command would import it anew in every process)
from tests.support import palette
from tests.support.deployment import TOKEN
from whichnext.cli.main import main
from whichnext.services.coordinator.images import uploads
from whichnext.services.coordinator.labelling import labels
from whichnext.services.coordinator.models import fitting
from whichnext.services.coordinator.vectors.embedding import Embedder
from whichnext.services.feature_extraction.registry import ENCODERS

# A phase lasts while a call of its function is under way.
PHASES = {
    "migration": (alembic.command, "upgrade"),
    "upload": (uploads, "add"),
    "labelling": (labels, "submit"),
    "training": (fitting, "fit"),
    "embedding": (Embedder, "step"),
}
_STATEMENTS = len(PHASES)


class Forked:
    def __init__(self, arguments, log, **variables):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload([__name__])
        self._counters = context.RawArray("q", len(PHASES) + 1)
        self._printed, output = context.Pipe(duplex=False)
        variables = {"WHICHNEXT_TOKEN": TOKEN, "WHICHNEXT_ENCODER": "palette", **variables}
        self.process = context.Process(target=_serve, args=(arguments, variables, log, output, self._counters))
        self.process.start()
        output.close()

    def url(self):
        """Waits until it listens."""
        with open(self._printed.fileno(), closefd=False) as printed:
            line = printed.readline()
        assert line, "the server did not start"
        return line.split()[-1].partition("/#")[0]

    def phases(self):
        return {phase for phase, calls in zip(PHASES, self._counters, strict=False) if calls}

    def statements(self):
        """How many its migration has run."""
        return self._counters[_STATEMENTS]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.join()
        self._printed.close()


def _serve(arguments, variables, log, output, counters):
    lock = threading.Lock()

    def count(index, change):
        with lock:
            counters[index] += change

    def counted(index, function):
        @wraps(function)
        def call(*given, **named):
            count(index, 1)
            try:
                return function(*given, **named)
            finally:
                count(index, -1)

        return call

    for index, (owner, name) in enumerate(PHASES.values()):
        setattr(owner, name, counted(index, getattr(owner, name)))
    event.listen(Engine, "before_cursor_execute", lambda *_: count(_STATEMENTS, counters[0]))
    ENCODERS.members.update(palette.KINDS)
    for name in [name for name in os.environ if name.startswith("WHICHNEXT_")]:
        del os.environ[name]
    os.environ.update(variables)
    os.dup2(output.fileno(), 1)
    os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT), 2)
    sys.argv = ["whichnext", "serve", "--port", "0", *map(str, arguments)]
    main()
