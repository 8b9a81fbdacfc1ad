"""Reading a rule such as "sofa or tv, and no car: indoor"."""

import re
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np

from whichnext.shared.api.base import folded
from whichnext.shared.arrays import Array
from whichnext.shared.errors import Invalid, listing

PRESENT_FROM = 0.5

# COCO and PASCAL VOC name some objects differently.
_SAME = (("sofa", "couch"), ("tv", "tvmonitor"), ("airplane", "aeroplane"), ("motorcycle", "motorbike"))
_FALLBACKS = ("otherwise", "else")
_OUTSIDE_QUOTES = r'(?=(?:[^"]*"[^"]*")*[^"]*$)'
_TERM = re.compile(r'(?:(no|not)\s+)?(?:"([^"]+)"|([^">]+?))\s*(?:>=?\s*(0?\.\d+))?')


@dataclass(frozen=True)
class Clause:
    """Holds if any of its objects reaches its score; if negated, if none does."""

    objects: tuple[tuple[int, float], ...]
    negated: bool


@dataclass(frozen=True)
class Condition:
    clauses: tuple[Clause, ...]  # all must hold. A fallback has none.

    def holds(self, scores: Array) -> Array:
        """For each row of [images, objects]."""
        result = np.ones(len(scores), bool)
        for clause in self.clauses:
            result &= np.any([scores[:, column] >= least for column, least in clause.objects], axis=0) != clause.negated
        return result


def outcome(rule: str) -> str:
    return rule.partition(":")[2].strip()


def giving(rule: str, name: str) -> str:
    return f"{rule.partition(':')[0]}: {name}"


def condition(rule: str, objects: list[str]) -> Condition:
    """Parts joined by ", and" or ", but" must all hold. Each is a list joined by "or", or one joined by "and"."""
    text = folded(rule.partition(":")[0]).translate({ord("“"): '"', ord("”"): '"'})
    if not (text and outcome(rule)):
        raise Invalid('Write it as "OBJECTS: CLASS", such as "sofa or tv, and no car: indoor".')
    if text in _FALLBACKS:
        return Condition(())
    parts = _split(r",\s*(?:and|but)\s+|\s+but\s+", text)
    if len(parts) == 2 and re.fullmatch(r"(?:(?!\b(?:no|not|or|nor|and)\b).)*", " ".join(parts)):
        parts = [" and ".join(parts)]  # "a, b, and c" is one list
    return Condition(tuple(clause for part in parts for clause in _clauses(part, objects)))


def _split(separator: str, text: str) -> list[str]:
    return [part.strip() for part in re.split(f"(?:{separator}){_OUTSIDE_QUOTES}", text)]


def _clauses(text: str, objects: list[str]) -> list[Clause]:
    either, both = (len(_split(rf"\s{word}\s", text)) > 1 for word in ("n?or", "and"))
    terms = [_term(part, objects) for part in _split(r",?\s+(?:n?or|and)\s+|,", text)]
    if either and both:
        raise Invalid(f"{text!r} mixes `and` with `or`. Put a comma before the `and`, or write two rules.")
    if either:
        if any(term.negated for term in terms[1:]):
            raise Invalid(f"{text!r} has `no` after `or`. Write two rules.")
        return [Clause(tuple(term.objects[0] for term in terms), terms[0].negated)]
    if len(terms) > 1 and (not both or (terms[0].negated and not terms[1].negated and "," in text)):
        raise Invalid(f"{text!r} could mean any or all of them. Put `or` or `and` between them.")
    return terms


def _term(text: str, objects: list[str]) -> Clause:
    match = _TERM.fullmatch(text)
    if match is None:
        raise Invalid(f"{text!r} is not an object. Write `car`, `no car` or `car > 0.8`.")
    negation, quoted, plain, least = match.groups()
    keys, wanted = [*map(_key, objects)], _key(quoted or plain)
    if negation and plain and _key(negation + plain) in keys:
        raise Invalid(f"{text!r} is also the name of an object. Put the name that you mean in double quotes.")
    readings = [wanted, *(other for pair in _SAME if wanted in pair for other in pair)]
    if (column := next((keys.index(key) for key in readings if key in keys), None)) is None:
        near = get_close_matches(quoted or plain, objects)
        raise Invalid(f"The detector knows no {quoted or plain!r}. It knows: {listing(near or objects, most=100)}.")
    return Clause(((column, float(least or PRESENT_FROM)),), bool(negation))


def _key(name: str) -> str:
    return re.sub(r"[\s_-]", "", folded(name))
