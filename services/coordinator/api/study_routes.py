"""People against the machine."""

from typing import Annotated

from fastapi import Path, Response

from whichnext.services.coordinator.api.bodies import Body, takes
from whichnext.services.coordinator.api.call import ThisCall
from whichnext.services.coordinator.api.routing import Router
from whichnext.services.coordinator.study import studies, study_turns
from whichnext.shared.api.studies import Guess, Invitation, Joining, Study, StudyList, StudyRequest, Turns
from whichnext.shared.http.guard import STUDY_PATH
from whichnext.shared.http.schema import gives

top = Router(prefix=STUDY_PATH + "/{key}", tags=["studies"])
router = Router(prefix="/studies", tags=["studies"])

PersonKey = Annotated[str, Path(pattern="^[0-9a-f]{32}$", description="Random, and kept by the participant.")]


@router.post("", openapi_extra=takes(StudyRequest, required=False))
def create_study(call: ThisCall, body: Body) -> Study:
    return studies.create(call.backend, call.project, body.parse(StudyRequest), call.links, call.receipt())


@router.get("")
def list_studies(call: ThisCall) -> StudyList:
    return studies.every(call.backend, call.project, call.links)


@router.get("/{study}")
def get_study(study: str, call: ThisCall) -> Study:
    return studies.one(call.backend, call.project, study, call.links)


@router.delete("/{study}", status_code=204, openapi_extra=takes())
def delete_study(study: str, call: ThisCall) -> None:
    """Its link stops working."""
    studies.remove(call.backend, call.project, study, call.receipt(204))


@router.delete("/{study}/people/{number}", status_code=204, openapi_extra=takes())
def delete_participant(study: str, number: Annotated[int, Path(ge=1, lt=2**63)], call: ThisCall) -> None:
    studies.remove_person(call.backend, call.project, study, number, call.receipt(204))


@top.get("")
def open_study(key: str, call: ThisCall) -> Invitation:
    """The key in the study's link takes the token's place on this route and those below it."""
    return study_turns.invitation(call.backend, key)


@top.get("/pictures/{position}", response_class=Response, responses=gives("image/jpeg"))
def study_picture(key: str, position: int, call: ThisCall) -> Response:
    data, media_type = study_turns.picture(call.backend, key, position)
    return Response(data, headers={"Cache-Control": "private, max-age=3600"}, media_type=media_type)


@top.put("/people/{person}", openapi_extra=takes(Joining))
def join_study(key: str, person: PersonKey, call: ThisCall, body: Body) -> Turns:
    """Repeating it changes nothing."""
    return study_turns.join(call.backend, key, person, body.parse(Joining))


@top.post("/people/{person}/guesses", openapi_extra=takes(Guess))
def guess(key: str, person: PersonKey, call: ThisCall, body: Body) -> Turns:
    """Never becomes a label. Repeating it changes nothing."""
    return study_turns.guess(call.backend, key, person, body.parse(Guess))
