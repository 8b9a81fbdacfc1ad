"""Reading a file a record at a time, so that no one record can fill the memory."""

from collections.abc import Iterable, Iterator
from typing import IO, AnyStr, Generic, TypeVar

from whichnext.shared import limits
from whichnext.shared.errors import TooLarge

T = TypeVar("T")


class Rationed(Generic[AnyStr]):
    """What a parser reads from in place of the file."""

    def __init__(self, file: IO[AnyStr], record: str) -> None:
        self._file: IO[AnyStr] = file
        self._record = record
        self._left = limits.RECORD_BYTES

    def read(self, size: int = 2**16) -> AnyStr:
        return self._counted(self._file.read(size))

    def lines(self) -> Iterator[AnyStr]:
        while line := self._counted(self._file.readline(self._left + 1)):
            yield line

    def each(self, records: Iterable[T]) -> Iterator[T]:
        """`records` are parsed from this. Each renews the ration."""
        for record in records:
            self.renew()
            yield record

    def renew(self) -> None:
        self._left = limits.RECORD_BYTES

    def _counted(self, piece: AnyStr) -> AnyStr:
        self._left -= len(piece)
        if self._left < 0:
            most = limits.RECORD_BYTES // limits.MIB
            raise TooLarge(f"One {self._record} is over the limit of {most} MiB. Leave out all but ids and labels.")
        return piece


def lines(text: IO[str]) -> Iterator[str]:
    rationed = Rationed(text, "line")
    return rationed.each(rationed.lines())
