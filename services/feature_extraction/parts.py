"""The encoders that a name such as `a+b` stands for, each with its own options."""

import os
from dataclasses import dataclass
from pathlib import Path

from whichnext.services.feature_extraction.encoder import EncoderKind
from whichnext.services.feature_extraction.registry import ENCODERS
from whichnext.shared.contracts.extraction import EXTERNAL, EncoderChoice
from whichnext.shared.errors import Invalid
from whichnext.shared.options import NoOptions, parse_options
from whichnext.shared.registry import unknown


@dataclass(frozen=True)
class Part:
    name: str
    kind: EncoderKind
    options: NoOptions
    key: str | None  # of what was prepared for it

    @property
    def path(self) -> str | None:
        return self.kind.file(self.options)

    def file_among(self, weights: Path | None) -> Path | None:
        """The file that the options name, if it lies in the folder of weights. Links there are the owner's own."""
        if weights is None or self.path is None:
            return None
        path = Path(os.path.normpath(weights.absolute() / self.path))
        inside = path.is_relative_to(os.path.normpath(weights.absolute())) or path.is_relative_to(weights.resolve())
        return path if inside and os.path.isfile(path) else None  # noqa: PTH113, as `Path` raises on a long name


def parts_of(choice: EncoderChoice) -> dict[str, Part]:
    names = choice.name.split("+")
    if wrong := [name for name in names if name not in ENCODERS.members]:
        raise unknown("encoder", wrong[0], [*ENCODERS.members, "several of those joined by +", EXTERNAL])
    if len(set(names)) < len(names):
        raise Invalid(f"{choice.name!r} names an encoder twice. Name each once.")
    declared = [option for name in names for option in ENCODERS[name].options.model_fields]
    if wrong := [option for option in choice.options if option not in declared]:
        raise Invalid(f"There is no option {wrong[0]!r}. The options of {choice.name!r} are: {_listed(declared)}.")
    parts = {}
    for name in names:
        kind = ENCODERS[name]
        own = {option: value for option, value in choice.options.items() if option in kind.options.model_fields}
        parts[name] = Part(name, kind, parse_options(kind.options, own, name), choice.prepared.keys.get(name))
    return parts


def _listed(options: list[str]) -> str:
    return ", ".join(dict.fromkeys(options)) or "none"
