"""Likely wrong labels, duplicates, and images that fit no class."""

from typing import Annotated

from fastapi import Query
from pydantic import AwareDatetime

from whichnext.services.coordinator.api.bodies import Body, takes
from whichnext.services.coordinator.api.call import ThisCall
from whichnext.services.coordinator.api.image_routes import IdInQuery
from whichnext.services.coordinator.api.routing import Router
from whichnext.services.coordinator.inspection import duplicates, label_issues, novel
from whichnext.services.coordinator.selection.working_set import Filter
from whichnext.shared import limits
from whichnext.shared.api.labelling import Accepted
from whichnext.shared.api.pool import ImagePage
from whichnext.shared.api.quality import Confirmation, Duplicates, LabelIssues, NovelImages

router = Router(tags=["quality"])

Limit = Annotated[int, Query(ge=1, le=limits.PAGE)]
GroupCursor = Annotated[str | None, Query(pattern=r"^([0-9]{1,18}-[0-9]{1,18})?$")]
ImageCursor = Annotated[str | None, Query(pattern=r"^[0-9]{0,18}$")]


@router.get("/label-issues")
def list_label_issues(call: ThisCall, limit: Limit = 100) -> LabelIssues:
    """The likeliest mistake first, among every label acknowledged so far but those that were confirmed."""
    return label_issues.find(call.backend, call.coordinator.trainer, call.project, limit, call.links)


@router.post("/label-issues/confirm", openapi_extra=takes(Confirmation))
def confirm_labels(call: ThisCall, body: Body) -> Accepted:
    """These labels are right. Each stays off the list until it changes."""
    return label_issues.confirm(call.backend, call.project, body.parse(Confirmation).ids, call.receipt())


@router.delete("/label-issues/confirm", status_code=204, openapi_extra=takes())
def withdraw_confirmation(image_id: IdInQuery, call: ThisCall) -> None:
    label_issues.withdraw(call.backend, call.project, image_id, call.receipt(204))


@router.get("/duplicates")
def list_duplicates(call: ThisCall, limit: Limit = 100, cursor: GroupCursor = None) -> Duplicates:
    """Groups of exact and near duplicates in the whole pool, the largest first."""
    return duplicates.page(call.backend, call.coordinator.trainer, call.project, limit, cursor, call.links)


@router.get("/duplicates/members")
def list_group(image_id: IdInQuery, call: ThisCall, limit: Limit = 100, cursor: ImageCursor = None) -> ImagePage:
    """The whole group that holds an image, oldest first."""
    trainer = call.coordinator.trainer
    return duplicates.members(call.backend, trainer, call.project, image_id, limit, cursor, call.links)


@router.get("/novel")
def list_novel(
    call: ThisCall, limit: Limit = 100, prefix: str | None = None, added_after: AwareDatetime | None = None
) -> NovelImages:
    """Free images, the worst fit to every class first. In a large pool, from the 4,096 that are in view."""
    return novel.find(
        call.backend, call.coordinator.trainer, call.project, Filter(prefix, added_after), limit, call.links
    )
