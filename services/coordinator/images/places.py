"""Users' files where they lie: on the server's disk or on S3. They are only ever read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from whichnext.shared import decoding, folders, store
from whichnext.shared.errors import BadImage
from whichnext.shared.s3 import SCHEME, Denied, S3Object, S3Path

Place = Path | S3Path
State = tuple[int, int]  # the size, and a number that changes with the content


def place_of(text: str) -> Place:
    return S3Path.parse(text) if text.startswith(SCHEME) else Path(text)


def state(file: Place | S3Object) -> State:
    if isinstance(file, S3Object):
        # Its time is in whole seconds, so it would hide a change that came at once.
        return file.size, int(store.digest(file.tag.encode())[:15], 16)
    with _opening(file):
        if isinstance(file, S3Path):
            return state(file.head())
        found = file.stat()
        return found.st_size, found.st_mtime_ns


def read_image(place: Place) -> bytes:
    if isinstance(place, Path):
        return folders.read_image_file(place)
    with _opening(place):
        found, chunks = place.open()
        decoding.check_size(found.size)
        return b"".join(chunks)


def read_start(place: Place, count: int) -> bytes:
    with _opening(place):
        if isinstance(place, S3Path):
            return place.read_bytes(count)
        with place.open("rb") as file:
            return file.read(count)


@contextmanager
def _opening(place: Place) -> Iterator[None]:
    """A fault of this one file fails it alone. One of S3 or of the credentials must not fail a whole pool."""
    try:
        yield
    except OSError as error:
        raise BadImage(f"The file cannot be read ({error.strerror or 'no such object'}). Check its path.") from error
    except Denied as error:
        assert isinstance(place, S3Path)
        next(place.parent.walk(), None)
        raise BadImage("S3 refuses this object. Check its permissions and its storage class.") from error
