"""Options of a strategy or learner, and plain words for what pydantic finds wrong."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from whichnext.shared.contracts.wire import Options
from whichnext.shared.errors import Invalid, listing


class NoOptions(BaseModel):
    """Subclass it, with a default for every field, to take options."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


T = TypeVar("T", bound=BaseModel)


def parse(model: type[T], values: Mapping[str, Any], remedy: str = "") -> T:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise Invalid(f"{explain(error.errors())} {remedy}".strip()) from None


def parse_options(model: type[T], options: Options, owner: str) -> T:
    return parse(model, options, f"The options of {owner!r} are: {', '.join(model.model_fields) or 'none'}.")


def explain(errors: Sequence[Mapping[str, Any]]) -> str:
    problems = [f"{'.'.join(map(str, error['loc'])) or 'body'}: {error['msg']}" for error in errors]
    return listing(problems, "; ").replace("Value error, ", "").rstrip(".") + "."
