"""The limits on a connection that no middleware can set, as it sees only requests whose head is whole."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from whichnext.shared import limits
from whichnext.shared.http.problems import problem

# A client reads no answer until it has sent its body, so a refused one is read and dropped, but not for ever.
_MOST_DROPPED = 2 * limits.UPLOAD_BYTES


class BoundedHttp(HttpToolsProtocol):
    """uvicorn's own would keep a URL or headers of any length in memory, for a caller without a token."""

    _unparsed = 0  # bytes since the end of a head or a piece of a body
    _dropped = 0

    def data_received(self, data: bytes) -> None:
        self._unparsed += len(data)
        super().data_received(data)
        if self._unparsed > 2 * limits.HEAD_BYTES:
            self._refuse()

    def on_headers_complete(self) -> None:
        self._unparsed = self._dropped = 0
        if len(self.url) + sum(len(name) + len(value) for name, value in self.headers) >= limits.HEAD_BYTES:
            self._refuse()
            raise ValueError("the head is too long")  # which stops the parser
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._unparsed = 0
        self._dropped += len(body) * self.cycle.response_complete
        if self._dropped > _MOST_DROPPED:
            self.transport.close()
        super().on_body(body)

    def _refuse(self) -> None:
        answer = problem(431, f"The URL and headers are over the limit of {limits.HEAD_BYTES // 1024} KiB. Send fewer.")
        headers = b"".join(b"%s: %s\r\n" % header for header in (*answer.raw_headers, (b"connection", b"close")))
        self.transport.write(b"HTTP/1.1 431 Request Header Fields Too Large\r\n%s\r\n%s" % (headers, answer.body))
        self.transport.close()
