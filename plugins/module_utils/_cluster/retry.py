"""Whether a failed request is sent again, and after how long."""

from __future__ import annotations

from dataclasses import dataclass
from http import HTTPStatus

AWAY_SECONDS = 60
_LONGEST_PAUSE = 2.0
_AWAY = (0, HTTPStatus.BAD_GATEWAY, HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.GATEWAY_TIMEOUT)


@dataclass(frozen=True)
class Patience:
    """How often a request is repeated: after no connection, after no answer in time, and after a 500.

    None is for as long as a restart of the server can take.
    """

    absent: int | None = None
    slow: int | None = None
    errors: int = 5

    def pause(self, status: int, repeats: int, away: float, asked: float | None, *, slow: bool) -> float | None:
        """`away` is for how long all requests have failed, and `asked` the server's Retry-After. None gives up."""
        limits: dict[int, int | None] = {
            **dict.fromkeys(_AWAY, self.slow if slow else self.absent),
            HTTPStatus.TOO_MANY_REQUESTS: None,
            HTTPStatus.INTERNAL_SERVER_ERROR: self.errors,
        }
        limit = limits.get(status, 0)
        if away >= AWAY_SECONDS or (limit is not None and repeats >= limit):
            return None
        return min(0.1 * 2.0**repeats, _LONGEST_PAUSE) if asked is None else min(asked, AWAY_SECONDS)


PATIENT = Patience()
FIRST_CONTACT = Patience(absent=1, slow=1)  # A server that has never answered is a wrong address.
THROUGH_KUBELET = Patience(slow=1, errors=2)  # The kubelet's faults come back as the API server's.
ONCE = Patience(0, 0, 0)
