"""The built-in page's files, and the folders that it offers for import."""

from functools import cache
from pathlib import Path

from fastapi import Response

from whichnext.services.coordinator.access import allowances
from whichnext.services.coordinator.api import permissions
from whichnext.services.coordinator.api.call import ThisCall
from whichnext.services.coordinator.api.routing import Router
from whichnext.services.coordinator.images import folder_listing
from whichnext.shared.api.overview import FolderList
from whichnext.shared.errors import NotFound
from whichnext.shared.http.guard import PAGE_PREFIX, STUDY_PATH

top = Router()

_FOLDER = Path(__file__).parent.parent / "page"
# Not from `mimetypes`: a Windows registry may call a script plain text, which a browser then refuses to run.
_MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; "
    "frame-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    # Under `no-referrer`, browsers may send the origin `null`, which the guard refuses.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


@top.get("/", include_in_schema=False)
def page() -> Response:
    return page_file("index.html")


@top.get(STUDY_PATH, include_in_schema=False)
def study_page() -> Response:
    return page_file("study.html")


@top.get(PAGE_PREFIX + "{name:path}", include_in_schema=False)
def page_file(name: str) -> Response:
    if not (path := _files().get(name)):
        raise NotFound("The page has no such file. Reload it.")
    return Response(path.read_bytes(), headers=_HEADERS, media_type=_MEDIA_TYPES[path.suffix])


@top.get("/folders", tags=["images"])
def list_folders(call: ThisCall, path: str | None = None, project: str | None = None) -> FolderList:
    """The allowed roots, or the folders inside `path`. With `project`, or a token limited to one, that project's."""
    backend, name = call.backend, call.caller.project or project
    if name is not None:
        chosen = call.coordinator.project(name)
        permissions.check_reading(call.caller, chosen, "browse the server's folders")
        backend = allowances.confined(backend, chosen)
    return folder_listing.inside(backend.roots, path)


@cache
def _files() -> dict[str, Path]:
    """A request picks from this table, so no path is ever built from it."""
    return {path.relative_to(_FOLDER).as_posix(): path for path in _FOLDER.rglob("*") if path.suffix in _MEDIA_TYPES}
