"""Looking over a project's pool."""

from pathlib import Path

from whichnext.client.files import StrPath
from whichnext.client.scope import Scope, body
from whichnext.shared.api.overview import MapPoint, Match, Matches, PoolMap, Progress, SearchInput
from whichnext.shared.errors import Invalid
from whichnext.shared.folders import read_image_file


class Overview(Scope):
    def search(
        self, text: str | None = None, *, like: str | None = None, file: StrPath | bytes | None = None, limit: int = 48
    ) -> list[Match]:
        """Nearest first: to words, to the image of the pool whose id is `like`, or to a picture of yours."""
        if sum(query is not None for query in (text, like, file)) != 1:
            raise Invalid("Give one of `text`, `like` and `file`.")
        if file is None:
            return self._post(Matches, "/search", body(SearchInput, text=text, id=like), query={"limit": limit}).items
        data = file if isinstance(file, bytes) else read_image_file(Path(file))
        return self._post(Matches, "/search", query={"limit": limit}, files={"files": ("image", data)}).items

    def progress(self) -> Progress:
        return self._get(Progress, "/progress")

    def map(self) -> list[MapPoint]:
        """A sample of the pool, placed so that similar images lie together."""
        return self._get(PoolMap, "/map").points
