"""The Kubernetes API as plain JSON. The `kubernetes` client supplies credentials and connections."""

from __future__ import annotations

import json
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from typing import Any, Callable, Iterable, Iterator, Mapping, Sequence, TypeVar
from urllib.parse import urlencode

import urllib3
from kubernetes import client

from .._findings import Finding, StopError
from . import credentials
from .objects import Obj, name_of, namespace_of
from .resources import PODS, Query, Resource

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_CONCURRENCY = 16
_PAGE = 500
_WATCH_SECONDS = 60
_LOG_LINES, _LOG_BYTES = 1000, 512 * 1024
_RETRIED = {"allowed_methods": None, "raise_on_status": False, "backoff_factor": 0.25}
# A server that never answered is a wrong address. One that did is restarting: it gets about a minute.
_FIRST_CONTACT = urllib3.Retry(1, status_forcelist=(429, 502, 503, 504), **_RETRIED)  # type: ignore[arg-type]
_PATIENT = urllib3.Retry(8, status_forcelist=(429, 502, 503, 504), **_RETRIED)  # type: ignore[arg-type]


class ApiError(StopError):
    """`status` is 0 if there was no answer."""

    def __init__(self, status: int, message: str, server: str) -> None:
        code, summary, fix = {
            0: ("api-unreachable", "cannot reach", "check the kubeconfig's server address, the network, and NO_PROXY"),
            401: ("api-unauthorized", "the credentials are refused by", "log in again, or renew the kubeconfig"),
            403: (
                "rights-missing",
                "a request is forbidden by",
                "grant the account this right, or use another kubeconfig",
            ),
        }.get(status, ("api-refused", f"a request failed with {status} at", "clear the cause and run again"))
        super().__init__(Finding(code, f"{summary} the API server {server}", fix, [message]))
        self.status, self.message = status, message


class Api:
    def __init__(self, params: Mapping[str, Any]) -> None:
        self.settings = credentials.load(params)
        self.settings.connection_pool_maxsize = 2 * _CONCURRENCY
        self._pool = client.ApiClient(self.settings).rest_client.pool_manager
        retries = _PATIENT if params["api_was_up"] else _FIRST_CONTACT
        self.version = json.loads(self._send("GET", "/version", retries=retries, seconds=4).data)["gitVersion"]

    def kubeconfig(self) -> Obj:
        return credentials.as_kubeconfig(self.settings)

    def serves(self, resource: Resource) -> bool:
        return any(entry["name"] == resource.plural for entry in self._resources(resource.api_version))

    def namespaced_kinds(self) -> Sequence[Resource]:
        versions = [
            "v1",
            *(group["preferredVersion"]["groupVersion"] for group in self._call("GET", "/apis")["groups"]),
        ]
        return [
            Resource(entry["kind"], version, entry["name"])
            for version, entries in zip(versions, each(self._resources, versions))
            for entry in entries
            if entry["namespaced"] and "list" in entry["verbs"]
        ]

    def get(self, resource: Resource, name: str, namespace: str = "") -> Obj | None:
        return self._call("GET", resource.path(namespace, name)) or None

    def list(self, query: Query) -> list[Obj]:
        """A kind that the cluster does not know has no objects."""
        return [item for page in self.pages(query) for item in page["items"]]

    def pages(self, query: Query) -> Iterator[Obj]:
        options = {**query.selectors, "limit": str(_PAGE)}
        while True:
            page = self._call("GET", f"{query.resource.path(query.namespace)}?{urlencode(options)}")
            if not page:
                return
            yield page
            options["continue"] = page["metadata"].get("continue")
            if not options["continue"]:
                return

    def watch(self, query: Query, version: str) -> Iterator[Obj]:
        options = {"watch": 1, "resourceVersion": version, "allowWatchBookmarks": 1, "timeoutSeconds": _WATCH_SECONDS}
        path = f"{query.resource.path(query.namespace)}?{urlencode({**query.selectors, **options})}"
        answer = self._send("GET", path, seconds=_WATCH_SECONDS + 10, preload_content=False)
        try:
            yield from map(json.loads, answer)
        except (urllib3.exceptions.HTTPError, ValueError) as error:
            raise ApiError(0, str(error), self.settings.host) from error
        finally:
            answer.close()

    def create(self, resource: Resource, body: Obj) -> Obj:
        body = {"apiVersion": resource.api_version, "kind": resource.kind, **body}
        answer: Obj = json.loads(self._send("POST", resource.path(namespace_of(body)), body).data)
        return answer

    def apply(self, resource: Resource, body: Obj) -> None:
        path = f"{resource.path(namespace_of(body), name_of(body))}?fieldManager=gpuops.bringup&force=true"
        body = {"apiVersion": resource.api_version, "kind": resource.kind, **body}
        self._send("PATCH", path, body, "application/apply-patch+yaml")

    def patch(self, resource: Resource, target: Obj, change: Obj) -> Obj:
        path = resource.path(namespace_of(target), name_of(target))
        return self._call("PATCH", path, change, "application/merge-patch+json")

    def delete(self, resource: Resource, target: Obj, **options: Any) -> None:
        self._call("DELETE", resource.path(namespace_of(target), name_of(target)), options)

    def log(self, pod: Obj, container: str, *, previous: bool = False) -> str:
        options = urlencode({"container": container, "tailLines": _LOG_LINES, "limitBytes": _LOG_BYTES})
        path = f"{PODS.path(namespace_of(pod), name_of(pod))}/log?{options}{'&previous=true' * previous}"
        return str(self._send("GET", path, retries=_FIRST_CONTACT, seconds=10).data.decode(errors="replace"))

    def proxied(self, path: str, seconds: float) -> Obj:
        """JSON from a pod or a Service. It is asked once, since a 503 here is not the API server's own."""
        answer: Obj = json.loads(self._send("GET", path, retries=False, seconds=seconds).data)
        return answer

    def _resources(self, api_version: str) -> Sequence[Obj]:
        found: Sequence[Obj] = self._call("GET", Resource("", api_version, "").path()).get("resources") or ()
        return found

    def _call(self, method: str, path: str, *body: Any) -> Obj:
        """What is not found is empty."""
        try:
            answer: Obj = json.loads(self._send(method, path, *body).data)
        except ApiError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
            return {}
        return answer

    def _send(
        self,
        method: str,
        path: str,
        body: Obj | None = None,
        content_type: str = "application/json",
        *,
        seconds: float = 60,
        **options: Any,
    ) -> Any:
        server = self.settings.host.rstrip("/")
        try:
            answer = self._pool.request(
                method,
                server + path,
                body=None if body is None else json.dumps(body).encode(),
                headers={
                    **credentials.headers(self.settings),
                    "Content-Type": content_type,
                    "User-Agent": "gpuops.bringup",
                },
                timeout=urllib3.Timeout(connect=min(seconds, 10), read=seconds),
                **{"retries": _PATIENT, **options},
            )
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise ApiError(0, str(getattr(error, "reason", error)), server) from error
        is_json = "json" in answer.headers.get("Content-Type", "")
        if answer.status >= HTTPStatus.BAD_REQUEST or not (is_json or "/log?" in path):
            text = json.loads(answer.data).get("message", "") if is_json else answer.data.decode(errors="replace")[:200]
            raise ApiError(answer.status, text.strip(), server)
        return answer


def each(work: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
    """Several requests at once, but few enough for an API server that others share."""
    with ThreadPoolExecutor(_CONCURRENCY) as pool:
        return list(pool.map(work, items))
