"""Which token may call which route, and with what in its request."""

from collections.abc import Iterable
from typing import TypeVar

from fastapi import APIRouter, Request
from prometheus_client.samples import Sample
from pydantic import BaseModel
from starlette.types import Scope

from whichnext.services.coordinator.catalog.records import Project
from whichnext.shared.api.projects import ProjectChange, ProjectConfig
from whichnext.shared.api.tokens import Role
from whichnext.shared.contracts.extraction import HUB_PREFIX
from whichnext.shared.errors import Forbidden
from whichnext.shared.http.app import Policy
from whichnext.shared.http.caller import Caller
from whichnext.shared.settings import DEFAULT_PROJECT

T = TypeVar("T", bound=BaseModel)

PROJECT_PATH = "/projects/{project}"

# An administrator of all projects may call anything. An administrator of one may call what is listed here, and every
# route of that project but those of _BEYOND_A_PROJECT. The other roles may call only what is listed.
_GRANTS: dict[Role, set[str]] = {
    "administrator": {
        "GET /whoami",
        "GET /projects",
        "GET /folders",
        "GET /jobs/{id}",
        "GET /metrics",
        "GET /strategies",
        "GET /learners",
        "GET /encoders",
        "GET /tokens",
        "POST /tokens",
        "DELETE /tokens/{id}",
    },
    # Nothing here may show another person's answer, or what the model makes of an image that is to be judged blind.
    "annotator": {
        "GET /whoami",
        "GET /projects",
        "GET P",
        "GET P/progress",
        "POST P/next-batch",
        "POST P/grid",
        "POST P/leases/renew",
        "POST P/leases/release",
        "POST P/labels",
        "DELETE P/labels",
        "DELETE P/labels/{id}",
    },
    "predict": {
        "GET /whoami",
        "POST P/predict",
        "GET P/models",
        "POST P/detect",
        "GET P/detectors",
        "GET /label-studio/{project}/health",
        "POST /label-studio/{project}/setup",
        "GET /label-studio/{project}/versions",
        "POST /label-studio/{project}/predict",
        "POST /label-studio/{project}/webhook",
    },
    "metrics": {"GET /whoami", "GET /metrics"},
}
_BEYOND_A_PROJECT = {"PUT P/allowance": "set its roots or quotas", "POST P/webhooks": "have the server call an address"}


class Permissions(Policy):
    def __init__(self, below_a_project: Iterable[APIRouter]) -> None:
        # FastAPI reports a route without the prefix that it was included at.
        self._below = {id(route) for router in below_a_project for route in router.routes}

    async def admit(self, request: Request) -> None:
        caller: Caller | None = request.state.caller
        if caller is None or caller.all_powerful:  # None is on a path that needs no token
            return
        route, below = request.scope["route"], id(request.scope["route"]) in self._below
        path = "P" + route.path_format if below else route.path_format.replace(PROJECT_PATH, "P")
        action = f"{request.method.replace('HEAD', 'GET')} {path}"
        if action == "POST P/predict" and request.query_params.get("keep", "false").lower() not in ("false", "0"):
            action = "POST P/stream"
        project = self.project(request.scope)
        if project is not None and caller.project not in (None, project):
            raise Forbidden(f"This token is limited to one project. Call the routes below /projects/{caller.project}.")
        if action in _GRANTS[caller.role]:
            return
        check_administrator(caller, f"call {action}")
        if project is None or action in _BEYOND_A_PROJECT:
            _check_unlimited(caller, _BEYOND_A_PROJECT.get(action, f"call {action}"))

    def route(self, scope: Scope) -> str:
        prefixed = id(scope.get("route")) in self._below and "project" in scope["path_params"]
        return PROJECT_PATH * prefixed + super().route(scope)

    def project(self, scope: Scope) -> str | None:
        at_the_root = DEFAULT_PROJECT if id(scope.get("route")) in self._below else None
        name: str | None = scope.get("path_params", {}).get("project", at_the_root)
        return name

    def shows(self, caller: Caller, sample: Sample) -> bool:
        """Series without a project are sums over all of them."""
        return caller.project in (None, sample.labels.get("project"))


def check_administrator(caller: Caller, deed: str) -> None:
    if caller.role != "administrator":
        raise Forbidden(f"A token with the role {caller.role!r} may not {deed}. Use an administrator's.")


def annotator(caller: Caller, named: str | None) -> str | None:
    """Whom a request that names this annotator acts for."""
    if caller.annotator and named not in (None, caller.annotator):
        raise Forbidden(f"This token answers as {caller.annotator!r}, not as {named!r}. Leave `annotator` out.")
    return caller.annotator or named


def own(caller: Caller, request: T) -> T:
    """A request that has an `annotator`, under the name that the token fixes."""
    return request.model_copy(update={"annotator": annotator(caller, vars(request)["annotator"])})


def check_reading(caller: Caller, project: Project, deed: str) -> None:
    """The server's roots hold the files of every project."""
    if caller.project is not None and project.allowance.roots is None:
        raise Forbidden(
            f"A token that is limited to a project may not {deed} until the project has roots of its own. "
            f"An administrator of all projects sets them with PUT /projects/{project.name}/allowance."
        )


def readable(caller: Caller, project: Project, request: T) -> T:
    if getattr(request, "sources", None) is not None:
        check_reading(caller, project, "name the server's files in `sources`")
    return request


def check_change(caller: Caller, now: ProjectConfig, change: ProjectChange) -> None:
    """An encoder's options can name a file on the server, and its name a folder or a download."""
    if HUB_PREFIX in change.encoder and change.encoder != now.encoder:
        _check_unlimited(caller, f"choose an `{HUB_PREFIX}` encoder")
    if change.encoder_options not in ({}, now.encoder_options):
        _check_unlimited(caller, "set `encoder_options`")


def _check_unlimited(caller: Caller, deed: str) -> None:
    if caller.project is not None:
        raise Forbidden(f"A token that is limited to a project may not {deed}. Use one for all projects.")
