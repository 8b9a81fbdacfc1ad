"""What the page shows of a project: progress, a map, search, and images to confirm in bulk."""

from typing import Annotated
from urllib.parse import urlencode

from fastapi import Query

from whichnext.services.coordinator.api import permissions
from whichnext.services.coordinator.api.bodies import MULTIPART, Body, takes
from whichnext.services.coordinator.api.call import ThisCall
from whichnext.services.coordinator.api.routing import Router
from whichnext.services.coordinator.inspection import pool_map, progress, search
from whichnext.services.coordinator.selection import grid
from whichnext.shared.api.overview import (
    SEARCH_RESULTS,
    Download,
    DownloadRequest,
    Grid,
    GridRequest,
    Matches,
    PoolMap,
    Progress,
    SearchInput,
)
from whichnext.shared.http.guard import Access

router = Router(tags=["overview"])


@router.get("/progress")
def get_progress(call: ThisCall) -> Progress:
    """For an annotator, `classes` and `agreement` are empty: how they change would tell what others answered."""
    return progress.of(call.backend, call.project, blind=call.caller.role != "administrator")


@router.get("/map")
def get_map(call: ThisCall) -> PoolMap:
    """Up to 2,000 images drawn at random and 500 more labelled ones, placed so that similar ones lie together."""
    return pool_map.draw(call.backend, call.coordinator.trainer, call.project, call.links)


@router.post("/search", openapi_extra=takes(SearchInput, MULTIPART))
def search_pool(call: ThisCall, body: Body, limit: Annotated[int, Query(ge=1, le=SEARCH_RESULTS)] = 48) -> Matches:
    """Over the whole pool, nearest first."""
    return search.find(call.backend, call.project, body.files or body.parse(SearchInput), limit, call.links)


@router.post("/grid", openapi_extra=takes(GridRequest, required=False))
def reserve_grid(call: ThisCall, body: Body) -> Grid:
    """Reserves the surest images of one suggested class, among 3,000 free ones from `cursor` on."""
    request, receipt = permissions.own(call.caller, body.parse(GridRequest)), call.receipt()
    return grid.reserve(call.backend, call.coordinator.trainer, call.project, request, call.links, receipt)


@router.post("/downloads", openapi_extra=takes(DownloadRequest))
def allow_download(call: ThisCall, body: Body) -> Download:
    """Lets a browser save an export straight to disk, which it can only do without headers. Stores nothing."""
    access: Access = call.request.app.state.access
    request, below = body.parse(DownloadRequest), call.request.scope["path"].removesuffix("downloads")
    return Download(query=access.with_ticket(call.caller, below + request.route, urlencode(request.query)))
