"""The primary rate limit of one user, or of everyone without a token."""

import math
from dataclasses import dataclass


@dataclass
class SimulatedQuota:
    """The requests allowed and used in the present hour, and the scene's time at which that ends."""

    limit: int
    used: int = 0
    reset: float = -math.inf

    @property
    def remaining(self) -> int:
        return max(self.limit - self.used, 0)

    def renew(self, now: float) -> None:
        if now >= self.reset:
            self.used, self.reset = 0, math.floor(now) + 3600

    def figures(self, epoch: int) -> dict[str, int]:
        reset = epoch + math.ceil(self.reset)
        return {"limit": self.limit, "remaining": self.remaining, "used": self.used, "reset": reset}

    def headers(self, epoch: int) -> dict[str, str]:
        figures = {**self.figures(epoch), "resource": "core"}
        return {f"x-ratelimit-{name}": str(value) for name, value in figures.items()}
