"""An httpx transport that calls an ASGI app in this process, streaming both ways. It opens no port."""

import logging
from collections.abc import Iterator

import anyio
import anyio.to_thread
import httpx
from anyio.from_thread import BlockingPortal
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from starlette.types import ASGIApp, Message

log = logging.getLogger(__name__)


class InProcess(httpx.BaseTransport):
    def __init__(self, app: ASGIApp, portal: BlockingPortal) -> None:
        self._app = app
        self._portal = portal

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        sender, receiver = anyio.create_memory_object_stream[Message](2)
        self._portal.start_task_soon(self._answer, request, sender)
        answer = _Answer(self._portal, receiver)
        start = answer.next_message()
        return httpx.Response(start["status"], headers=start["headers"], stream=answer)

    async def _answer(self, request: httpx.Request, sender: MemoryObjectSendStream[Message]) -> None:
        assert isinstance(request.stream, httpx.SyncByteStream)
        chunks, ended = iter(request.stream), False

        async def receive() -> Message:
            nonlocal ended
            if ended:
                await anyio.sleep_forever()
            chunk = await anyio.to_thread.run_sync(next, chunks, None)
            ended = chunk is None
            return {"type": "http.request", "body": chunk or b"", "more_body": not ended}

        scope = {
            "type": "http",
            "asgi": {"version": "3.0", "spec_version": "2.4"},
            "http_version": "1.1",
            "method": request.method,
            "scheme": request.url.scheme,
            "path": request.url.path,
            "query_string": request.url.query,
            "headers": [(name.lower(), value) for name, value in request.headers.raw],
        }
        with sender:
            try:
                await self._app(scope, receive, sender.send)
            except Exception:
                if sender.statistics().open_receive_streams:  # else the caller merely stopped reading
                    log.exception("%s %s failed.", request.method, request.url.path)


class _Answer(httpx.SyncByteStream):
    def __init__(self, portal: BlockingPortal, receiver: MemoryObjectReceiveStream[Message]) -> None:
        self._portal = portal
        self._receiver = receiver

    def next_message(self) -> Message:
        try:
            return self._portal.call(self._receiver.receive)
        except anyio.EndOfStream:
            raise httpx.ReadError("the answer ended early") from None

    def __iter__(self) -> Iterator[bytes]:
        more = True
        while more:
            message = self.next_message()
            more = message.get("more_body", False)
            yield message.get("body", b"")

    def close(self) -> None:
        self._portal.call(self._receiver.aclose)
