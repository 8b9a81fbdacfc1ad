"""The folders whose files a request may name."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from whichnext.shared.errors import Forbidden, Invalid
from whichnext.shared.s3 import S3Path


class Roots:
    def __init__(self, allowed: Iterable[Path], private: Iterable[Path | S3Path]) -> None:
        """`private` folders are the service's own, and stay closed even below an allowed one."""
        self.allowed = list(dict.fromkeys(root.resolve() for root in allowed))
        self._private = [
            folder
            for folder in (path.resolve() for path in private if isinstance(path, Path))
            if not any(root.is_relative_to(folder) and root != folder for root in self.allowed)
        ]

    def resolve(self, source: str | Path) -> Path:
        """Where `source` really is, links followed. Says nothing about what exists outside the roots."""
        if re.match(r"[A-Za-z][A-Za-z0-9+.-]+://", str(source)) or "\0" in str(source):
            raise Invalid(f"{source!r} is not a path on the server, and URLs are never fetched. Upload the file.")
        # Merely resolving a network path makes Windows log in to that host.
        drive = Path(source).drive
        if not drive.startswith("\\\\") or any(root.drive == drive for root in self.allowed):
            path = Path(os.path.realpath(source))
            if any(path.is_relative_to(root) for root in self.allowed) and not self.is_private(path):
                return path
        raise Forbidden(f"{source} is outside the allowed roots. Start the server with --allow-root FOLDER.")

    def is_private(self, path: Path) -> bool:
        return any(path.is_relative_to(folder) for folder in self._private)
