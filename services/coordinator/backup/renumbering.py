"""New ids for the rows of a backup, in a deployment that has rows of its own."""

import re
import uuid
from collections import defaultdict
from typing import Any

from sqlalchemy import ColumnElement, Connection, select

from whichnext.services.coordinator.backup import references
from whichnext.services.coordinator.backup.references import KEY, NAME
from whichnext.services.coordinator.db import transfer
from whichnext.services.coordinator.db.database import chunks
from whichnext.services.coordinator.db.schema import metadata, projects
from whichnext.services.coordinator.detection import detectors

_BLOCKS = 100_000
# Links are signed by image id. Those that were given out after the backup must never show another image.
_IMAGES_SINCE = 2**32
_PROJECT_KEY = re.compile(rf"projects/([^/]+)/(?:{detectors.FOLDER}/([^/]+)/)?")


class Ids:
    """Those of one table, also of deleted rows that are still named. Their order is kept, as it has a meaning.

    They move in blocks, which grow so that memory does not.
    """

    def __init__(self, most_blocks: int = _BLOCKS) -> None:
        self.highest = 0
        self._most_blocks = most_blocks
        self._bits = 0
        self._blocks: set[int] = set()
        self._starts: dict[int, int] = {}

    def add(self, old: int) -> None:
        self.highest = max(self.highest, old)
        self._blocks.add(old >> self._bits)
        while len(self._blocks) > self._most_blocks:
            self._bits, self._blocks = self._bits + 1, {block >> 1 for block in self._blocks}

    def move_beyond(self, last: int) -> None:
        if min(self._blocks) << self._bits <= last:
            self._starts = {block: last + 1 + (n << self._bits) for n, block in enumerate(sorted(self._blocks))}

    def new(self, old: int) -> int:
        return self._starts[old >> self._bits] + old % (1 << self._bits) if self._starts else old


class Renumbering:
    """Each project gets a new folder in the store, as its old one may be in use or about to be erased."""

    def __init__(self, backup: Connection, chosen: ColumnElement[bool]) -> None:
        self.uids: dict[str, str] = {
            uid: uuid.uuid4().hex for uid in backup.scalars(select(projects.c.uid).where(chosen))
        }
        self._ids: defaultdict[str, Ids] = defaultdict(Ids)
        self._names: dict[str, str] = {}
        references.visit(backup, chosen, KEY.__ne__, self._see)

    def reserve(self, target: Connection, *, as_they_are: bool) -> None:
        """Call inside `write`."""
        for kind, ids in self._ids.items():
            table = metadata.tables[kind]
            if not as_they_are:
                ids.move_beyond(transfer.last_id(target, table))
            spare = _IMAGES_SINCE if as_they_are and kind == "images" else 0
            transfer.reserve_ids(target, table, ids.new(ids.highest) + spare)
        for table in references.tables():
            for column in (table.c[path[0]] for path, kind in references.references(table) if kind == NAME):
                for some in chunks(list(self._names)) if column.primary_key or column.unique else ():
                    self._names |= {
                        name: uuid.uuid4().hex for name in target.scalars(select(column).where(column.in_(some)))
                    }

    def change(self, kind: str, value: Any) -> Any:
        if kind == KEY:
            return self.key(value)
        return self._names[value] if kind == NAME else self._ids[kind].new(value)

    def key(self, old: str) -> str:
        if not (found := _PROJECT_KEY.match(old)):
            return old
        job = f"{detectors.FOLDER}/{self._names[found[2]]}/" if found[2] else ""
        return f"projects/{self.uids[found[1]]}/{job}{old[found.end() :]}"

    def _see(self, kind: str, value: Any) -> Any:
        if kind == NAME:
            self._names[value] = value
        else:
            self._ids[kind].add(value)
        return value
