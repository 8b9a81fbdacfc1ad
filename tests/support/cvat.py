"""A stand-in for CVAT: the routes that the connector calls, with the bodies and limits of its 2.80 API."""

import itertools
from datetime import UTC, datetime
from typing import Annotated, Literal

from fastapi import Body, Depends, FastAPI, Header, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field

TOKEN = "a-cvat-token"


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Label(Strict):
    name: str = Field(min_length=1, max_length=64)
    type: Literal["any", "tag", "rectangle"] = "any"


class ProjectWrite(Strict):
    name: str | None = Field(None, max_length=256)
    labels: list[Label] = []


class TaskWrite(Strict):
    name: str = Field(max_length=256)
    project_id: int | None = None


class Data(Strict):
    image_quality: int = Field(ge=1, le=100)
    sorting_method: Literal["lexicographical", "predefined"] = "lexicographical"
    upload_file_order: list[str] = []


class Tag(Strict):
    frame: int = Field(ge=0)
    label_id: int
    source: Literal["manual", "auto", "semi-auto", "file"] = "manual"
    attributes: list = []


class LabeledData(Strict):
    tags: list[Tag] = []


def now():
    return datetime.now(UTC).isoformat().replace("+00:00", "Z")


def page(request, items):
    """At most three at a time, as a server may give fewer than asked for."""
    query, filters = request.query_params, ("project_id", "task_id", "type", "name")
    items = [item for item in items if all(str(item[key]) == query[key] for key in filters if key in query)]
    order = query.get("sort", "-id")
    items.sort(key=lambda item: item[order.lstrip("-")], reverse=order.startswith("-"))
    end = 3 * int(query.get("page", 1))
    return {"count": len(items), "next": "/next" if end < len(items) else None, "results": items[end - 3 : end]}


def authorized(authorization: Annotated[str, Header()] = ""):
    if authorization not in (f"Bearer {TOKEN}", "Basic YW5uOnNlY3JldA=="):  # ann:secret
        raise HTTPException(401, "Invalid token.")


def found(table, number):
    if number not in table:
        raise HTTPException(404, "Not found.")
    return table[number]


class StandIn:
    def __init__(self):
        self.projects, self.labels, self.tasks, self.jobs = {}, {}, {}, {}
        self.uploads, self.frames, self.tags, self.deleted, self.requests = {}, {}, {}, {}, {}  # by task
        self.ids = itertools.count(1)
        self.app = FastAPI(dependencies=[Depends(authorized)], default_response_class=Json, redirect_slashes=False)
        self._project_routes(self.app)
        self._task_routes(self.app)
        self._annotation_routes(self.app)

    def add_labels(self, project, labels):
        for label in labels:
            if any((known["project_id"], known["name"]) == (project, label.name) for known in self.labels.values()):
                raise HTTPException(400, f"Label '{label.name}' already exists")
            self.labels[number] = {"id": (number := next(self.ids)), "project_id": project, **label.model_dump()}

    def job(self, task):
        return next(job for job in self.jobs.values() if job["task_id"] == task)

    def label_id(self, task, name):
        project = self.tasks[task]["project_id"]
        return next(n for n, label in self.labels.items() if (label["project_id"], label["name"]) == (project, name))

    def tag(self, task, frame, *names, keep=False):
        """What a person does to one frame."""
        self.tags[task] = [tag for tag in self.tags[task] if keep or tag["frame"] != frame]
        self.tags[task] += [Tag(frame=frame, label_id=self.label_id(task, name)).model_dump() for name in names]
        self.job(task)["updated_date"] = now()

    def set_state(self, task, state, user=None):
        self.job(task).update(state=state, assignee=user and {"username": user}, updated_date=now())

    def delete(self, task):
        del self.tasks[task]
        self.jobs = {number: job for number, job in self.jobs.items() if job["task_id"] != task}

    def _project_routes(self, app):
        @app.get("/api/projects")
        async def projects(request: Request):
            return page(request, self.projects.values())

        @app.post("/api/projects", status_code=201)
        async def create(body: ProjectWrite):
            self.projects[number] = {"id": (number := next(self.ids)), "name": body.name, "created_date": now()}
            return await change(number, body)

        @app.get("/api/projects/{number}")
        async def project(number: int):
            return found(self.projects, number)

        @app.patch("/api/projects/{number}")
        async def change(number: int, body: ProjectWrite):
            self.add_labels(number, body.labels)
            return self.projects[number]

        @app.get("/api/labels")
        async def labels(request: Request):
            return page(request, self.labels.values())

    def _task_routes(self, app):
        @app.get("/api/tasks")
        async def tasks(request: Request):
            return page(request, self.tasks.values())

        @app.post("/api/tasks", status_code=201)
        async def create(body: TaskWrite):
            self.tasks[number] = {"id": (number := next(self.ids)), **body.model_dump(), "jobs": {"count": 0}}
            return self.tasks[number]

        @app.get("/api/tasks/{number}")
        async def task(number: int):
            return found(self.tasks, number)

        @app.patch("/api/tasks/{number}")
        async def change(number: int, body: TaskWrite):
            found(self.tasks, number).update(body.model_dump(exclude_unset=True))
            return self.tasks[number]

        @app.delete("/api/tasks/{number}", status_code=204)
        async def delete(number: int):
            self.delete(found(self.tasks, number)["id"])

        @app.post("/api/tasks/{number}/data/", status_code=202)
        async def data(number: int, request: Request):
            if found(self.tasks, number)["jobs"]["count"]:
                raise HTTPException(400, "Adding more data is not supported")
            if "upload-start" in request.headers:
                self.uploads[number] = {}
                return Response(status_code=202)
            if "upload-multiple" in request.headers:
                async with request.form() as form:
                    Data(image_quality=form["image_quality"])
                    files = [part for name, part in form.items() if name.startswith("client_files[")]
                    self.uploads[number] |= {file.filename: await file.read() for file in files}
                return Response()
            assert "upload-finish" in request.headers
            order = Data(**await request.json())
            assert sorted(order.upload_file_order) == sorted(self.uploads[number])
            name = f"action=create&target=task&target_id={number}"
            self.requests[name] = number, order
            return {"rq_id": name}

        @app.get("/api/requests/{name}")
        async def progress(name: str):
            """The task gets its job only some time after its data."""
            number, order = found(self.requests, name)
            if self.tasks[number]["jobs"]["count"]:
                return {"status": "finished", "message": ""}
            names = order.upload_file_order if order.sorting_method == "predefined" else sorted(self.uploads[number])
            self.frames[number] = [self.uploads[number][name] for name in names]
            self.tags[number], self.deleted[number], self.tasks[number]["jobs"]["count"] = [], [], 1
            job = {"task_id": number, "project_id": self.tasks[number]["project_id"], "type": "annotation"}
            self.jobs[job_id] = {"id": (job_id := next(self.ids)), "created_date": now(), **job}
            self.set_state(number, "new")
            return {"status": "started", "message": "Media files are being extracted..."}

    def _annotation_routes(self, app):
        @app.get("/api/jobs")
        async def jobs(request: Request):
            return page(request, self.jobs.values())

        @app.get("/api/tasks/{number}/data/meta")
        async def meta(number: int):
            return {"size": len(self.frames[number]), "deleted_frames": self.deleted[number]}

        @app.get("/api/tasks/{number}/annotations/")
        async def annotations(number: int):
            return {"version": 0, "tags": self.tags[number], "shapes": [], "tracks": []}

        @app.get("/api/jobs/{number}/annotations/")
        async def job_annotations(number: int):
            return await annotations(found(self.jobs, number)["task_id"])

        @app.patch("/api/tasks/{number}/annotations/")
        async def annotate(number: int, action: Literal["create"], body: Annotated[LabeledData, Body()]):
            assert all(tag.label_id in self.labels and tag.frame < len(self.frames[number]) for tag in body.tags)
            self.tags[number] += body.model_dump()["tags"]
            self.job(number)["updated_date"] = now()
            return body


class Json(JSONResponse):
    media_type = "application/vnd.cvat+json"
