"""A project's likely wrong labels, its duplicates, and the images that fit no class."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from whichnext.client.scope import Scope, body, listed, parts
from whichnext.shared import limits
from whichnext.shared.api.labelling import Accepted
from whichnext.shared.api.pool import ImageInfo, ImagePage
from whichnext.shared.api.quality import (
    Confirmation,
    DuplicateGroup,
    Duplicates,
    LabelIssue,
    LabelIssues,
    NovelImage,
    NovelImages,
)


class Quality(Scope):
    def label_issues(self, limit: int = 100) -> list[LabelIssue]:
        """The likeliest mistake first. Correct one with `label`, or keep it with `confirm`."""
        return self._get(LabelIssues, "/label-issues", limit=limit).items

    def confirm(self, ids: str | Sequence[str]) -> int:
        """These labels are right. Each stays out of `label_issues` until it changes."""
        requests = (body(Confirmation, ids=part) for part in parts(listed(ids), limits.ITEMS_PER_REQUEST))
        return sum(self._post(Accepted, "/label-issues/confirm", request).accepted for request in requests)

    def unconfirm(self, image_id: str) -> None:
        self._delete("/label-issues/confirm", id=image_id)

    def duplicates(self) -> Iterator[DuplicateGroup]:
        """Every group with all its images, the largest first. It waits until the whole pool has been searched."""
        while not (page := self._get(Duplicates, "/duplicates", limit=limits.PAGE)).complete:
            pass  # each request waits
        while True:
            for group in page.items:
                if group.size > len(group.images):
                    group.images = self.duplicates_of(group.id)
                yield group
            if page.next_cursor is None:
                return
            page = self._get(Duplicates, "/duplicates", limit=limits.PAGE, cursor=page.next_cursor)

    def duplicates_of(self, image_id: str) -> list[ImageInfo]:
        """Its whole group, itself included."""
        found: list[ImageInfo] = []
        cursor = None
        while True:
            page = self._get(ImagePage, "/duplicates/members", id=image_id, limit=limits.PAGE, cursor=cursor)
            found += page.items
            if (cursor := page.next_cursor) is None:
                return found

    def novel(
        self, limit: int = 100, *, prefix: str | None = None, added_after: datetime | None = None
    ) -> list[NovelImage]:
        """Free images, the worst fit to every class first."""
        since = added_after and added_after.isoformat()
        return self._get(NovelImages, "/novel", limit=limit, prefix=prefix, added_after=since).items
