"""Where annotators disagree, and how often each agrees."""

from typing import Annotated

from fastapi import Query

from whichnext.services.coordinator.api.call import ThisCall
from whichnext.services.coordinator.api.routing import Router
from whichnext.services.coordinator.labelling import opinions
from whichnext.shared import limits
from whichnext.shared.api.labelling import AnnotatorList, Disagreements

router = Router(tags=["labelling"])


@router.get("/disagreements")
def list_disagreements(call: ThisCall, limit: Annotated[int, Query(ge=1, le=limits.PAGE)] = 100) -> Disagreements:
    """Oldest first. A label sent with `final` settles one."""
    project = call.project
    with call.backend.db.read() as connection:
        return opinions.disagreements(connection, project, call.links, limit)


@router.get("/annotators")
def list_annotators(call: ThisCall) -> AnnotatorList:
    project = call.project
    with call.backend.db.read() as connection:
        return opinions.annotators(connection, project)
