"""The folders and S3 prefixes whose files a request may name."""

import copy
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from whichnext.services.coordinator.images.places import Place, place_of
from whichnext.shared.errors import Forbidden, Invalid
from whichnext.shared.s3 import SCHEME, S3Path


class Roots:
    def __init__(self, allowed: Iterable[str | Path], private: Iterable[Place]) -> None:
        """`private` places are the service's own, and stay closed even below an allowed one."""
        self.allowed = list(dict.fromkeys(_real(place_of(str(root))) for root in allowed))
        self._private = [
            place
            for place in map(_real, private)
            if isinstance(place, S3Path) or not any(_below(root, place) and root != place for root in self.allowed)
        ]

    def within(self, sources: Iterable[str]) -> "Roots":
        """Narrowed to those of `sources` that these roots allow."""
        narrow = copy.copy(self)
        narrow.allowed = []
        for source in sources:
            with suppress(Forbidden, Invalid):
                narrow.allowed.append(self.locate(source))
        return narrow

    def canonical(self, source: str) -> str:
        """The one name of a folder or prefix that these roots allow."""
        place = self.locate(source)
        if isinstance(place, Path) and not place.is_dir():
            raise Invalid(f"{source} is not a folder. Check the path, or name single files in `items`.")
        return str(place)

    def locate(self, source: str | Path) -> Place:
        """A file or an object. Says nothing about what exists outside the roots."""
        if not str(source).startswith(SCHEME):
            return self.resolve(source)
        if self._allows(place := S3Path.parse(str(source))):
            return place
        raise Forbidden(
            f"{source} is outside the allowed roots. Start the server with --allow-root s3://BUCKET/PREFIX."
        )

    def resolve(self, source: str | Path) -> Path:
        """Where a file on the server really is, links followed. Says nothing about what exists outside the roots."""
        if re.match(r"[A-Za-z][A-Za-z0-9+.-]+://", str(source)) or "\0" in str(source):
            raise Invalid(f"{source!r} is not a path on the server, and URLs are never fetched. Upload the file.")
        # Merely resolving a network path makes Windows log in to that host.
        drive = Path(source).drive
        known = not drive.startswith("\\\\") or any(isinstance(r, Path) and r.drive == drive for r in self.allowed)
        if known and self._allows(path := Path(os.path.realpath(source))):
            return path
        raise Forbidden(f"{source} is outside the allowed roots. Start the server with --allow-root FOLDER.")

    def is_private(self, place: Place) -> bool:
        return any(_below(place, folder) for folder in self._private)

    def _allows(self, place: Place) -> bool:
        return any(_below(place, root) for root in self.allowed) and not self.is_private(place)


def _real(place: Place) -> Place:
    return place.resolve() if isinstance(place, Path) else place


def _below(place: Place, root: Place) -> bool:
    if isinstance(place, S3Path):
        return place.is_relative_to(root)
    return isinstance(root, Path) and place.is_relative_to(root)
