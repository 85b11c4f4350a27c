"""Read the cluster's side of the chain, and ask Prometheus for its own."""

from __future__ import annotations

import contextlib
from http import HTTPStatus
from typing import Any, Mapping, Sequence

from .._cluster.api import Api, ApiError, each
from .._cluster.objects import Obj, full_name, search
from .._cluster.resources import NAMESPACES, PODS, POLICIES, PROMETHEUSES, SERVICE_MONITORS, Query
from .._diagnosis.snapshot import Snapshot
from . import prometheus
from .model import QUERY, Answers
from .monitor import EXPORTER, Monitors, monitor_in, readers
from .prometheus import NoAnswerError, Server


def monitors(api: Api) -> Monitors | None:
    """None on a cluster that has no ServiceMonitors as a kind."""
    if not api.serves(SERVICE_MONITORS):
        return None
    found = _read(api, [Query(PROMETHEUSES), Query(SERVICE_MONITORS), Query(NAMESPACES)], [])
    return Monitors(*(found.get(kind, []) for kind in ("Prometheus", "ServiceMonitor", "Namespace")))


def snapshot(api: Api) -> Snapshot:
    """Its pods are the exporter's, and its one ServiceMonitor too."""
    unread: list[str] = []
    objects = _read(api, [Query(POLICIES), Query(PROMETHEUSES)], unread)
    home = search("ClusterPolicy[].status.namespace | [0]", objects)
    if home:
        queries = [
            Query(PODS, home, f"app={EXPORTER}"),
            Query(SERVICE_MONITORS, home, fields=f"metadata.name={EXPORTER}"),
            Query(NAMESPACES, fields=f"metadata.name={home}"),
        ]
        objects.update(_read(api, queries, unread))
    return Snapshot(objects, lambda _pod, _container: "", unread=unread)


class Round:
    """One query to each server, and on request its targets. `problems` says which servers gave no answer."""

    def __init__(self, api: Api, seen: Snapshot, settings: Mapping[str, Any] | None) -> None:
        self.answers = Answers()
        self.problems: list[str] = []
        self._answered: list[Server] = []
        monitor, reading = monitor_in(seen), readers(seen)
        self._pool = {"scrapePool": f"serviceMonitor/{full_name(monitor)}/0"} if reading and not settings else {}
        if settings:
            self._ask(prometheus.named(api, settings))
            return
        for item in reading or seen.all("Prometheus"):
            try:
                for server in prometheus.servers_of(api, item):
                    self._ask(server)
            except NoAnswerError as error:
                self.problems.append(str(error))

    def add_targets(self) -> None:
        for server in self._answered:
            with contextlib.suppress(NoAnswerError):  # A store that only keeps series has no targets.
                server.ask("targets", self.answers.add_targets, state="active", **self._pool)

    def _ask(self, server: Server) -> None:
        try:
            server.ask("query", self.answers.add_result, query=QUERY)
            self._answered.append(server)
        except NoAnswerError as error:
            self.problems.append(str(error))


def _read(api: Api, queries: Sequence[Query], unread: list[str]) -> dict[str, list[Obj]]:
    def attempt(query: Query) -> list[Obj] | None:
        try:
            return api.list(query)
        except ApiError as error:
            if error.status != HTTPStatus.FORBIDDEN:
                raise
            unread.append(error.message)
            return None

    return {query.resource.kind: items for query, items in zip(queries, each(attempt, queries)) if items is not None}
