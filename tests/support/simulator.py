"""The simulated GitHub, with faults to strike it and a record of what it was asked."""

from dataclasses import dataclass

from ciwatch.simulator import simulator
from ciwatch.simulator.api.storage import BLOB_PATH


@dataclass(frozen=True)
class Exchange:
    """A request as the simulator recorded it. The status is 0 when nothing was answered."""

    time: float
    method: str
    origin: str
    path: str
    query: dict[str, str]
    headers: dict[str, str]
    status: int
    charged: bool
    body: bytes = b""


class Simulator(simulator.Simulator):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.faults = []
        self.requests = []
        self._striking = []

    @property
    def charged(self):
        return sum(exchange.charged for exchange in self.requests)

    def _respond(self, request):
        self._striking = [fault for fault in self.faults if fault.strikes(request, self._timeline.now)]
        intercepted = self._intercepted(request)
        response, charged = (intercepted, False) if intercepted else super()._respond(request)
        status = response.status if response.delivery in ("whole", "cut") else 0
        asked = (request.method, request.origin, request.path, request.query, request.headers)
        self.requests.append(Exchange(self.now, *asked, status, charged, request.body))
        return response, charged

    def _intercepted(self, request):
        for fault in self._striking:
            if response := fault.intercept(request):
                is_githubs = response.status in (403, 429) and b"documentation_url" in response.read()
                has_quota = is_githubs and self.limit is not None and not BLOB_PATH.fullmatch(request.path)
                return self._with_quota(
                    response, self._quota(self._call(request).token) if has_quota else None
                )
        return None

    def _altered(self, request, response):
        for fault in self._striking:
            response = fault.alter(request, response, self._answer)
            response = response if BLOB_PATH.fullmatch(request.path) else simulator.tagged(request, response)
        return response
