"""Label Studio's ML-backend protocol. It calls `health` and `setup` before every task, so both stay cheap."""

from whichnext.services.coordinator.api.bodies import Body, takes
from whichnext.services.coordinator.api.call import ThisCall
from whichnext.services.coordinator.api.routing import Router
from whichnext.services.coordinator.platforms import ml_backend
from whichnext.shared.http.guard import BASIC_PREFIX

top = Router(prefix=BASIC_PREFIX + "{project}", tags=["Label Studio"])


@top.get("/health")
def health(project: str, call: ThisCall) -> dict[str, str]:
    return {"status": "UP", "project": call.project.name}


@top.post("/setup")
def setup(project: str, call: ThisCall) -> dict[str, str]:
    """The body holds a token of Label Studio's, and is not read."""
    return {"model_version": ml_backend.version_name(call.project.pinned or call.project.last_version)}


@top.get("/versions")
def versions(project: str, call: ThisCall) -> dict[str, list[str]]:
    return {"versions": list(setup(project, call).values())}


@top.post("/predict", openapi_extra=takes(ml_backend.Ask))
def predict_tasks(project: str, call: ThisCall, body: Body) -> ml_backend.Results:
    return ml_backend.predict(call.backend, call.coordinator.trainer, call.project, body.parse(ml_backend.Ask))


@top.post("/webhook")
def event(project: str, call: ThisCall) -> dict[str, str]:
    """Training is automatic. Labels come through `whichnext connect`, as Label Studio never repeats a lost event."""
    return health(project, call)
