"""A project's roots and quotas."""

from whichnext.services.coordinator.access import allowances
from whichnext.services.coordinator.api.bodies import Body, takes
from whichnext.services.coordinator.api.call import ThisCall
from whichnext.services.coordinator.api.routing import Router
from whichnext.shared.api.allowances import Allowance

router = Router(prefix="/allowance", tags=["projects"])


@router.get("")
def get_allowance(call: ThisCall) -> Allowance:
    return call.project.allowance


@router.put("", openapi_extra=takes(Allowance))
def put_allowance(call: ThisCall, body: Body) -> Allowance:
    """Only for an administrator of all projects. What is left out stays, and null lifts a limit."""
    return allowances.put(call.backend, call.project, body.parse(Allowance), call.receipt())
