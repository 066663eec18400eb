"""Serves a simulator to httpx in process, for any host, waiting only on the simulator's clock."""

import asyncio
from collections.abc import AsyncIterator

import httpx

from ciwatch.simulator.messages import HttpRequest, HttpResponse
from ciwatch.simulator.simulator import Simulator

_WITHOUT_TIMEOUT = 24 * 3600


class SimulatedTransport(httpx.AsyncBaseTransport):
    """An httpx transport that hands each request to a simulator.

    `bytes_per_second` slows bodies down, so that a download has progress to show.
    """

    def __init__(
        self, simulator: Simulator, latency: float = 0.0, bytes_per_second: float | None = None
    ) -> None:
        self.simulator = simulator
        self.latency = latency
        self.bytes_per_second = bytes_per_second

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        clock = self.simulator.clock
        simulated = HttpRequest.to(
            str(request.url), request.method, request.headers.items(), await request.aread()
        )
        response = self.simulator.handle(simulated)
        if self.latency:
            await clock.sleep(self.latency)
        if response.delivery == "offline":
            raise httpx.ConnectError("[Errno -3] Temporary failure in name resolution", request=request)
        if response.delivery == "reset":
            raise httpx.ReadError("[Errno 104] Connection reset by peer", request=request)
        if response.delivery == "hang":
            await clock.sleep(request.extensions.get("timeout", {}).get("read") or _WITHOUT_TIMEOUT)
            raise httpx.ReadTimeout("timed out", request=request)
        headers = dict(response.headers)
        if response.size is not None and response.status != 304:
            headers["content-length"] = str(response.size)
        return httpx.Response(response.status, headers=headers, stream=_Body(response, self))


class _Body(httpx.AsyncByteStream):
    def __init__(self, response: HttpResponse, transport: SimulatedTransport) -> None:
        self._response = response
        self._transport = transport

    async def __aiter__(self) -> AsyncIterator[bytes]:
        rate = self._transport.bytes_per_second
        for index, chunk in enumerate(self._response.chunks()):
            if rate and index:
                await self._transport.simulator.clock.sleep(len(chunk) / rate)
            elif index:
                # A long download must not starve the event loop. A fake clock would hold even a sleep of 0.
                await asyncio.sleep(0)
            yield chunk
        if self._response.delivery == "cut":
            raise httpx.RemoteProtocolError("peer closed connection without sending complete message body")
