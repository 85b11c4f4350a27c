"""What a wait watches, and the logs behind it."""

from __future__ import annotations

from http import HTTPStatus

from .._cluster.api import Api, ApiError
from .._cluster.objects import Obj, full_name
from .._cluster.resources import DAEMON_SETS, DRIVERS, EVENTS, NODES, PODS, POLICIES, Query
from .snapshot import LogReader


def queries(namespace: str) -> list[Query]:
    """What the rules read about an operator in this namespace."""
    return [
        Query(NODES),
        Query(POLICIES),
        Query(DRIVERS),
        Query(DAEMON_SETS, namespace),
        Query(PODS, namespace),
        *event_queries(namespace),
    ]


def event_queries(namespace: str) -> list[Query]:
    return [Query(EVENTS, namespace, fields="type=Warning")]


def log_reader(api: Api, unread: list[str] | None = None) -> LogReader:
    """Logs are read when a rule asks, once for each run of a container. One that cannot be read is empty."""
    known: dict[tuple[str, str, int, bool], str] = {}

    def read(pod: Obj, status: Obj) -> str:
        previous = bool(status.get("previous"))
        running = "running" in status["state"] and not previous
        key = (pod["metadata"]["uid"], status["name"], status.get("restartCount", 0) - previous, running)
        if key not in known:
            try:
                text = api.log(pod, status["name"], previous=previous)
            except ApiError as error:
                if unread is not None and error.status != HTTPStatus.BAD_REQUEST:
                    unread.append(f"the log of pod {full_name(pod)}")
                text = ""
            if text.startswith("unable to retrieve container logs"):  # The kubelet is between two runs.
                return ""
            known[key] = text
        return known[key]

    return read
