"""Docker's API, on its own socket."""

from __future__ import annotations

import contextlib
import json
import os
import socket
from typing import Any

from . import systemd

SOCKET = "/var/run/docker.sock"
UNITS = ("docker.service", "snap.docker.dockerd.service")


class DockerError(Exception):
    pass


def is_running() -> bool:
    """Asked first, since a request would start a Docker that only listens."""
    return os.path.exists(SOCKET) and any(systemd.show(unit, "MainPID").get("MainPID", "0") != "0" for unit in UNITS)


def call(method: str, path: str, body: Any = None, seconds: float = 5) -> Any:
    import http.client  # With ssl and email, it would be a fifth of our imports on each host.

    try:
        with contextlib.closing(http.client.HTTPConnection("docker")) as connection:
            connection.sock = socket.socket(socket.AF_UNIX)
            connection.sock.settimeout(seconds)
            connection.sock.connect(SOCKET)
            connection.request(method, path, body and json.dumps(body), {"Content-Type": "application/json"})
            answer = connection.getresponse()
            data = json.loads(answer.read() or "null")
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise DockerError(f"{SOCKET}: {error}") from error
    if answer.status >= http.HTTPStatus.BAD_REQUEST:
        raise DockerError(data["message"])
    return data
