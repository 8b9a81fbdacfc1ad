"""Objects on S3, or on a server that speaks its protocol. The standard AWS variables say where, and as whom."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING, TypeVar

from whichnext.shared import limits
from whichnext.shared.errors import Invalid, Unavailable

if TYPE_CHECKING:
    from obstore import ObjectMeta
    from obstore.store import S3Store

T = TypeVar("T")
R = TypeVar("R")

SCHEME = "s3://"
_AT_ONCE = 16
_PART_BYTES = 16 * limits.MIB
_BUCKET = re.compile(r"[A-Za-z0-9][\w.-]*", re.ASCII)
_NOT_A_NAME = re.compile(r"\.{0,2}|.*[\x00-\x1f\x7f\ud800-\udfff].*", re.DOTALL)
_CREDENTIALS = (
    ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"),
    ("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"),
    ("AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
    ("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",),
    ("AWS_METADATA_ENDPOINT",),
)


class Denied(Unavailable):
    """The server is there, and refuses."""


@dataclass(frozen=True)
class S3Object:
    path: "S3Path"
    size: int
    written: float  # in seconds since 1970, by the server's clock
    tag: str  # changes with the content


@dataclass(frozen=True)
class S3Path:
    """An object or a prefix. Reading one that is not there raises FileNotFoundError; other failures, Unavailable."""

    bucket: str
    key: str = ""

    @classmethod
    def parse(cls, url: str) -> "S3Path":
        """Names stand as they are, as for the AWS command line: `%`, `?` and `#` mean nothing special."""
        bucket, *names = url.removeprefix(SCHEME).removesuffix("/").split("/")
        if not _BUCKET.fullmatch(bucket) or any(_NOT_A_NAME.fullmatch(name) for name in names):
            raise Invalid("An S3 address reads s3://bucket/prefix, with no credentials and no empty, . or .. part.")
        return cls(bucket, "/".join(names))

    def __str__(self) -> str:
        return f"{SCHEME}{self.bucket}/{self.key}".removesuffix("/")

    def __truediv__(self, name: str) -> "S3Path":
        return S3Path(self.bucket, f"{self.key}/{name}".removeprefix("/"))

    @property
    def name(self) -> str:
        return self.key.rpartition("/")[2]

    @property
    def parent(self) -> "S3Path":
        return S3Path(self.bucket, self.key.rpartition("/")[0])

    def is_relative_to(self, other: object) -> bool:
        return isinstance(other, S3Path) and f"{self}/".startswith(f"{other}/")

    def below(self, prefix: "S3Path") -> str:
        return self.key[len(prefix.key) :].removeprefix("/")

    def head(self) -> S3Object:
        with self._asking() as bucket:
            return self._object(bucket.head(self.key))

    def open(self) -> tuple[S3Object, Iterator[bytes]]:
        """What it is and its content, from one request. The content is fetched as it is read."""

        def chunks() -> Iterator[bytes]:
            with self._asking():
                yield from map(bytes, reply.stream(limits.MIB))

        with self._asking() as bucket:
            reply = bucket.get(self.key)
            return self._object(reply.meta), chunks()

    def read_bytes(self, most: int | None = None) -> bytes:
        with self._asking() as bucket:
            return bytes(bucket.get_range(self.key, start=0, end=most) if most else bucket.get(self.key).bytes())

    def write_bytes(self, data: bytes | memoryview) -> None:
        with self._asking(must_be=True) as bucket:
            bucket.put(self.key, data, chunk_size=_PART_BYTES, max_concurrency=4)

    def write_chunks(self, chunks: Iterable[bytes | memoryview]) -> None:
        with self._asking(must_be=True) as bucket:
            bucket.put(self.key, iter(chunks), chunk_size=_PART_BYTES, max_concurrency=4)

    def copy_to(self, other: "S3Path") -> None:
        with self._asking() as bucket:
            bucket.copy(self.key, other.key)

    def delete(self, names: Sequence[str]) -> None:
        """Those objects below this prefix, a thousand to a request."""
        with self._asking(must_be=True) as bucket:
            bucket.delete([(self / name).key for name in names])

    def walk(self, after: "S3Path | None" = None) -> Iterator[S3Object]:
        """Every object below this prefix, in the order of their keys."""
        with self._asking(must_be=True) as bucket:
            for page in bucket.list(self.key or None, offset=after.key if after else None, chunk_size=1000):
                yield from map(self._object, page)

    def connect(self) -> None:
        """Refuses at once if the library or the credentials are missing."""
        with self._asking():
            pass

    def _object(self, meta: "ObjectMeta") -> S3Object:
        tag = (meta["e_tag"] or str(meta["last_modified"])).strip('"')
        return S3Object(S3Path(self.bucket, meta["path"]), meta["size"], meta["last_modified"].timestamp(), tag)

    @contextmanager
    def _asking(self, *, must_be: bool = False) -> Iterator["S3Store"]:
        try:
            from obstore import exceptions
        except ImportError as error:
            raise Unavailable("S3 needs an extra: pip install 'whichnext[s3]'.") from error
        try:
            yield _client(self.bucket, tuple(item for item in os.environ.items() if item[0].startswith("AWS_")))
        except FileNotFoundError as error:
            if must_be:
                raise Unavailable(f"There is no bucket {self.bucket}. Create it, or correct its name.") from error
            raise
        except (exceptions.PermissionDeniedError, exceptions.UnauthenticatedError) as error:
            raise Denied(f"S3 refuses access to {self}. Check the AWS credentials and their permissions.") from error
        except (exceptions.BaseError, OSError) as error:
            cause = str(error).partition("\n\nDebug source")[0][:600]
            if isinstance(error, exceptions.InvalidPathError):
                raise Invalid(f"An object below {self} has a key that is no path ({cause}). Rename it.") from error
            remedy = "Check the bucket, the credentials, AWS_ENDPOINT_URL and AWS_REGION."
            raise Unavailable(f"S3 failed on {self} ({cause}). {remedy}") from error


def side_by_side(ask: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """The answers in order, for calls that mostly wait on the network."""
    if len(items) < 2:
        return [ask(item) for item in items]
    with ThreadPoolExecutor(_AT_ONCE, "s3") as threads:
        return list(threads.map(ask, items))


def read_ahead(reads: Sequence[Callable[[], R]]) -> list[Callable[[], R]]:
    """The same calls, for a caller who makes them in order: each starts the next few."""
    started: dict[int, Future[R]] = {}

    def read(index: int) -> R:
        window = range(index, min(index + _AT_ONCE, len(reads)))
        for skipped in started.keys() - set(window):
            started.pop(skipped).cancel()
        started.update({later: _readers().submit(reads[later]) for later in window if later not in started})
        return started.pop(index).result()

    return [partial(read, index) for index in range(len(reads))]


@cache
def _readers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(2 * _AT_ONCE, "read-ahead")


def check_credentials(variables: Mapping[str, str]) -> None:
    """Left without any, the library would wait on an EC2 metadata service that most machines do not have."""
    anonymous = variables.get("AWS_SKIP_SIGNATURE", "").lower() == "true"
    if not anonymous and not any(all(variables.get(name) for name in names) for names in _CREDENTIALS):
        raise Unavailable(
            "S3 needs credentials. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or see docs/storage.md for roles."
        )


@lru_cache(64)
def _client(bucket: str, environment: tuple[tuple[str, str], ...]) -> "S3Store":
    from obstore.store import S3Store

    variables = dict(environment)
    check_credentials(variables)
    plain = any(value.startswith("http://") for name, value in environment if name.startswith("AWS_ENDPOINT"))
    return S3Store(
        bucket,
        # `timeout` covers a whole download, however large; `read_timeout` notices a server that has gone silent.
        client_options={"allow_http": plain, "connect_timeout": "5s", "read_timeout": "30s", "timeout": "1h"},
        retry_config={"max_retries": 4, "retry_timeout": timedelta(seconds=20)},
    )
