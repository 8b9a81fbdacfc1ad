"""Finding the image that another tool's path or URL stands for."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from urllib.parse import unquote

from whichnext.shared import decoding
from whichnext.shared.errors import listing

_LOCAL_FILE = re.compile(r".*/data/local-files/?\?d=(.*)")
_URL = re.compile(r"[a-z][a-z0-9]+://([^?#]*)|(/data/upload/.*)")
_UPLOAD = re.compile(r"(?:.*/)?upload/(?:\d+/)?[0-9a-f]{8}-([^/]+)")
_DROPPED_ON_UPLOAD = re.compile(r"[^-\w.]")


def match(
    paths: Collection[str], ids: Iterable[str], taken: Callable[[Collection[str]], Collection[str]]
) -> dict[str, str | list[str]]:
    """For each path, the one id that it can mean, or all that it might.

    `taken` is shown the ids that are some path's only fit, and gives those that other rows name exactly.
    An id fits if it is the end of the path, or the path is its end, perhaps without the suffix.
    """
    plain = {path: _plain(path) for path in paths}
    uploads = {path: found[1] for path, text in plain.items() if (found := _UPLOAD.fullmatch(text))}
    keys = {*(tail for text in plain.values() for tail in _tails(text)), *uploads.values()}
    whole, ends, cleaned = (defaultdict[str, list[str]](list) for _ in range(3))
    for name in _ending_alike(ids, {key.rpartition("/")[2] for key in keys}, bool(uploads)):
        text = _folded(name)
        stem, dot, suffix = text.rpartition(".")
        shorter = [*_tails(text), *(_tails(stem) if dot + suffix in decoding.SUFFIXES else ())]
        for index, texts in ((whole, [text]), (ends, shorter), (cleaned, [_as_uploaded(text)] if uploads else [])):
            for key in keys.intersection(texts):
                index[key].append(name)

    def fitting(path: str) -> list[str]:
        text = plain[path]
        longest = next((whole[tail] for tail in _tails(text) if tail in whole), [])
        return whole.get(text) or ends.get(text) or longest or cleaned.get(uploads.get(path, ""), [])

    found_for = {path: fitting(path) for path in paths}
    # Two paths that fit one image, as `cat/1.jpg` and `dog/1.jpg` fit `1.jpg`, cannot both be it.
    loose = {(names[0], uploads.get(path, plain[path])) for path, names in found_for.items() if len(names) == 1}
    claims = Counter(name for name, _ in loose)
    named = taken(claims)
    return {
        path: names[0]
        if len(names) == 1 and (whole.get(plain[path]) or (claims[names[0]] == 1 and names[0] not in named))
        else names
        for path, names in found_for.items()
    }


def why_not(path: str, matches: Mapping[str, str | list[str]]) -> str:
    names = matches[path]
    if len(names) > 1:
        return f"{path!r} fits several images ({listing(names, most=5)}). Give more of its path."
    if names:
        return f"{path!r} fits only {names[0]!r}, but so does another row's path. Give the id."
    return f"There is no image {path!r} in this project. Add it, or set `skip_unmatched`."


def _ending_alike(ids: Iterable[str], ends: Collection[str], uploaded: bool) -> Iterator[str]:
    """A quick sieve. It lets through every id whose last part, once folded, could be among `ends`."""
    for name in ids:
        last = name.rpartition("/")[2].lower()
        plain = last.isascii() and "\\" not in last and last not in ("", ".")
        if not plain or last in ends or last.rpartition(".")[0] in ends or (uploaded and _as_uploaded(last) in ends):
            yield name


def _plain(path: str) -> str:
    text = path.strip()
    if found := _LOCAL_FILE.fullmatch(text) or _URL.match(text):
        text = unquote(found[found.lastindex or 0])
    return _folded(text)


def _folded(path: str) -> str:
    parts = unicodedata.normalize("NFC", path).casefold().replace("\\", "/").split("/")
    return "/".join(part for part in parts if part not in ("", "."))


def _tails(path: str) -> list[str]:
    """Longest first. Nobody's folders are deeper."""
    parts = path.split("/")[-32:]
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _as_uploaded(path: str) -> str:
    """What Django, and so Label Studio, keeps of a file's name."""
    return _DROPPED_ON_UPLOAD.sub("", path.rpartition("/")[2].strip().replace(" ", "_"))
