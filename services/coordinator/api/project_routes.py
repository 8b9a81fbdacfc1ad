"""Projects, their classes, jobs and the registries."""

from collections.abc import Callable
from typing import Annotated, TypeVarTuple

from fastapi import Path

from whichnext.services.coordinator.api import permissions
from whichnext.services.coordinator.api.bodies import Body, takes
from whichnext.services.coordinator.api.call import Call, ThisCall
from whichnext.services.coordinator.api.routing import Router
from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.background import jobs
from whichnext.services.coordinator.catalog import class_edits, classes, encoders, projects, records
from whichnext.services.coordinator.catalog.records import Project
from whichnext.services.coordinator.receipts import Receipt
from whichnext.shared.api.pool import Job
from whichnext.shared.api.projects import (
    ClassChoice,
    ClassList,
    ClassMerge,
    ClassRename,
    ProjectChange,
    ProjectList,
    Status,
)
from whichnext.shared.contracts.wire import Catalog, Nothing

Names = TypeVarTuple("Names")

top = Router(tags=["projects"])
router = Router(prefix="/classes", tags=["classes"])


@top.get("/projects")
def list_projects(call: ThisCall) -> ProjectList:
    return projects.every(call.backend, only=call.caller.project_id)


@top.put("/projects/{project}", openapi_extra=takes(ProjectChange, required=False))
def put_project(project: str, call: ThisCall, body: Body) -> Status:
    """Create or update. New classes go to the end, and leaving one out never deletes it."""
    change, only = body.parse(ProjectChange), call.caller.project_id
    if only is not None:
        permissions.check_change(call.caller, call.project.config, change)
    status = projects.put(call.backend, project, change, call.receipt(), only=only)
    if status.model_version:
        call.coordinator.trainer.retrain(call.project.id)
    return status


@top.get("/projects/{project}")
def get_project(project: str, call: ThisCall) -> Status:
    project_id = call.project.id
    with call.backend.db.read() as connection:
        return projects.status(connection, records.reload(connection, project_id))


@top.delete("/projects/{project}", status_code=204, openapi_extra=takes())
def delete_project(project: str, call: ThisCall) -> None:
    """With its labels, models and stored files. Files that were imported in place stay."""
    receipt = call.receipt(204)
    projects.remove(call.backend, call.project, receipt)


@top.get("/jobs/{id}", tags=["images"])
def get_job(job_id: Annotated[str, Path(alias="id")], call: ThisCall) -> Job:
    with call.backend.db.read() as connection:
        return jobs.describe(connection, job_id, only=call.caller.project_id)


@top.get("/strategies")
def list_strategies(call: ThisCall) -> Catalog:
    return call.backend.strategy.catalog(Nothing())


@top.get("/learners")
def list_learners(call: ThisCall) -> Catalog:
    return call.backend.training.catalog(Nothing())


@top.get("/encoders")
def list_encoders(call: ThisCall) -> Catalog:
    return encoders.catalog(call.backend)


@router.get("")
def list_classes(call: ThisCall) -> ClassList:
    project = call.project
    with call.backend.db.read() as connection:
        return classes.overview(connection, project)


@router.post("/rename", openapi_extra=takes(ClassRename))
def rename_class(call: ThisCall, body: Body) -> ClassList:
    request = body.parse(ClassRename)
    return _edit(call, class_edits.rename, request.name, request.to)


@router.post("/merge", openapi_extra=takes(ClassMerge))
def merge_class(call: ThisCall, body: Body) -> ClassList:
    """Its labels move to the other class, and it is removed."""
    request = body.parse(ClassMerge)
    return _edit(call, class_edits.merge, request.name, request.into)


@router.post("/relabel", openapi_extra=takes(ClassChoice))
def relabel_class(call: ThisCall, body: Body) -> ClassList:
    """Its images return to the pool; the class stays."""
    return _edit(call, class_edits.relabel, body.parse(ClassChoice).name)


@router.delete("/{name:path}", openapi_extra=takes())
def remove_class(name: str, call: ThisCall) -> ClassList:
    """Only a class without labels."""
    return _edit(call, class_edits.remove, name)


def _edit(call: Call, edit: Callable[[Backend, Project, Receipt, *Names], ClassList], *names: *Names) -> ClassList:
    receipt = call.receipt()
    answer = edit(call.backend, call.project, receipt, *names)
    call.coordinator.trainer.retrain(call.project.id)
    return answer
