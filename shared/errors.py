"""The one exception hierarchy. A message gives the cause and the remedy."""

from collections.abc import Mapping, Sequence
from typing import ClassVar


class WhichnextError(Exception):
    """A failure that a user can act on; `status` is its HTTP status."""

    status: ClassVar[int] = 500

    def __init__(self, message: object, errors: Sequence[Mapping[str, str]] = ()) -> None:
        """`errors` has one entry for each faulty item, where there may be more than a message can name."""
        super().__init__(message)
        self.errors = errors


class Malformed(WhichnextError):
    """The request does not keep to HTTP, or to its own media type."""

    status = 400


class Unauthorized(WhichnextError):
    status = 401


class Forbidden(WhichnextError):
    status = 403


class NotFound(WhichnextError):
    status = 404


class Conflict(WhichnextError):
    status = 409


class Gone(WhichnextError):
    status = 410


class TooLarge(WhichnextError):
    status = 413


class UnsupportedMedia(WhichnextError):
    status = 415


class Invalid(WhichnextError):
    status = 422


class BadImage(Invalid):
    """One file cannot be used. It fails that item and nothing else."""


class Unavailable(WhichnextError):
    status = 503
    retry_after: ClassVar[int] = 5  # seconds


class Down(Unavailable):
    """No replica of a worker service answers. Work that fails so is tried again until one does."""


class Busy(Unavailable):
    """A worker service has all the calls that it takes at once."""

    status = 429
    retry_after = 1


class DiskFull(Unavailable):
    """Nothing of the write is kept. Work that fails so is tried again until there is room."""

    status = 507

    @classmethod
    def under(cls, what: str) -> "DiskFull":
        return cls(f"The disk that holds {what} is full. Free some space and try again; what was saved before is safe.")


def for_status(status: int) -> type[WhichnextError]:
    """The error class that a service meant by an HTTP status."""
    kinds: list[type[WhichnextError]] = [*WhichnextError.__subclasses__(), Busy, DiskFull]
    return next((kind for kind in kinds if kind.status == status), Unavailable)


def listing(items: Sequence[str], separator: str = ", ", most: int = 20) -> str:
    """The first few items, for a message."""
    rest = [f"and {len(items) - most} more"] if len(items) > most else []
    return separator.join([*items[:most], *rest])
