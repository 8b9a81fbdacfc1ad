"""The callers that wait for a batch of one project, in order of arrival.

The first ranks for everyone behind it, and those take their share without ranking again.
"""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from whichnext.services.coordinator.selection.ranking import Asked, Ranking


@dataclass(frozen=True)
class _Caller:
    asked: Asked
    count: int
    turn: threading.Event = field(default_factory=threading.Event)


@dataclass
class Line:
    callers: deque[_Caller] = field(default_factory=deque)
    ranking: Ranking | None = None  # what is left of the last one; it goes with the line

    def demand(self, asked: Asked) -> int:
        return sum(caller.count for caller in self.callers.copy() if caller.asked == asked)


class Lines:
    def __init__(self) -> None:
        self._lines: dict[int, Line] = {}
        self._lock = threading.Lock()

    @contextmanager
    def turn(self, project_id: int, asked: Asked, count: int) -> Iterator[Line]:
        caller = _Caller(asked, count)
        with self._lock:
            line = self._lines.setdefault(project_id, Line())
            line.callers.append(caller)
            line.callers[0].turn.set()
        caller.turn.wait()
        try:
            yield line
        finally:
            with self._lock:
                line.callers.popleft()
                if line.callers:
                    line.callers[0].turn.set()
                else:
                    del self._lines[project_id]
