"""The encoders that a name such as `a+b` stands for, each with its own options."""

import os
from dataclasses import dataclass
from pathlib import Path

from whichnext.services.feature_extraction import precision
from whichnext.services.feature_extraction.backbones.kind import kind_of
from whichnext.services.feature_extraction.device import Device
from whichnext.services.feature_extraction.encoder import EncoderKind
from whichnext.services.feature_extraction.registry import ENCODERS
from whichnext.shared.contracts.extraction import EXTERNAL, HUB_PREFIX, EncoderChoice, Framing
from whichnext.shared.errors import Invalid
from whichnext.shared.options import NoOptions, parse_options
from whichnext.shared.registry import unknown


@dataclass(frozen=True)
class Part:
    name: str
    kind: EncoderKind
    options: NoOptions
    key: str | None  # of what was prepared for it
    kept: str | None  # the precision of the pool's vectors
    small_targets: bool  # a crop or tiles say so

    def precision(self, device: Device) -> str | None:
        if self.kind.precision is None:
            return None
        usual = self.kind.precision(self.options, device, self.kept)
        if usual == precision.MERGED and self.small_targets and not self.kept:  # merging blurs them
            return self.kind.precision(self.options, device, precision.INT8)
        return usual

    @property
    def path(self) -> str | None:
        return self.kind.file(self.options)

    def file_among(self, weights: Path | None) -> Path | None:
        """The file that the options name, if it lies in the folder of weights. Links there are the owner's own."""
        if weights is None or self.path is None:
            return None
        path = Path(os.path.normpath(weights.absolute() / self.path))
        inside = path.is_relative_to(os.path.normpath(weights.absolute())) or path.is_relative_to(weights.resolve())
        found = os.path.isdir if self.name.startswith(HUB_PREFIX) else os.path.isfile
        return path if inside and found(path) else None  # not `Path.exists`, which raises on a long name


def parts_of(choice: EncoderChoice) -> dict[str, Part]:
    names = part_names(choice.name)
    if wrong := [name for name in names if not _is_known(name)]:
        raise unknown(
            "encoder",
            wrong[0],
            [*ENCODERS.members, f"{HUB_PREFIX}OWNER/NAME", "several of those joined by +", EXTERNAL],
        )
    if len(set(names)) < len(names):
        raise Invalid(f"{choice.name!r} names an encoder twice. Name each once.")
    kinds = {name: kind_of(name) if name.startswith(HUB_PREFIX) else ENCODERS[name] for name in names}
    declared = [option for kind in kinds.values() for option in kind.options.model_fields]
    if wrong := [option for option in choice.options if option not in declared]:
        raise Invalid(f"There is no option {wrong[0]!r}. The options of {choice.name!r} are: {_listed(declared)}.")
    parts, identities = {}, iter(choice.keep.split("+"))
    for name, kind in kinds.items():
        own = {option: value for option, value in choice.options.items() if option in kind.options.model_fields}
        options, kept = parse_options(kind.options, own, name), precision.named_in(next(identities, ""))
        parts[name] = Part(name, kind, options, choice.prepared.keys.get(name), kept, choice.framing != Framing())
    return parts


def part_names(name: str) -> list[str]:
    """A `+` in a folder's path joins nothing, unless an encoder's name follows it."""
    names: list[str] = []
    for piece in name.split("+"):
        if names and names[-1].startswith(HUB_PREFIX) and not _is_known(piece):
            names[-1] += f"+{piece}"
        else:
            names.append(piece)
    return names


def _is_known(name: str) -> bool:
    return name in ENCODERS.members or name.startswith(HUB_PREFIX)


def _listed(options: list[str]) -> str:
    return ", ".join(dict.fromkeys(options)) or "none"
