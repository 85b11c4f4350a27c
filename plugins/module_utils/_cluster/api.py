"""The Kubernetes API as plain JSON. The `kubernetes` client supplies credentials and connections."""

from __future__ import annotations

import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http import HTTPStatus
from typing import Any, Callable, Iterable, Iterator, Mapping, Sequence, TypeVar
from urllib.parse import urlencode

import urllib3
from kubernetes import client
from urllib3.response import HTTPHeaderDict  # type: ignore[attr-defined]  # It is here in urllib3 1 and 2.

from .._core.files import log_tail
from .._core.redact import redact_text
from .._findings import Finding, StopError
from . import credentials, retry
from .objects import Obj, name_of, namespace_of
from .resources import EVENTS, NODES, PODS, Query, Resource

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_CONCURRENCY = 16
_PAGE = 500
_MANY = (PODS, NODES, EVENTS)  # Their managedFields are half of their size, and nothing reads them.
_RENEWALS = 3
_WATCH_SECONDS = 10  # The server ends each watch after this long, so one that has gone silent is soon known.
_LOG_LINES, _LOG_BYTES = 1000, 512 * 1024
_SENT_BYTES = 16 * 1024 * 1024  # The kubelet cuts off the end, which matters most.


class ApiError(StopError):
    """`status` is 0 if there was no answer. It is `slow` if a connection was made, and no answer came in time."""

    slow = False
    retry_after: int | None = None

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
        self.said: Obj = {}


class Api:
    def __init__(self, params: Mapping[str, Any]) -> None:
        self._login, self._away_since = credentials.Login(params), 0.0
        self.settings = self._login.settings
        self._acts_as = credentials.impersonation(self.settings)
        self.settings.connection_pool_maxsize = 2 * _CONCURRENCY
        self._pool = client.ApiClient(self.settings).rest_client.pool_manager
        patience = retry.PATIENT if params["api_was_up"] else retry.FIRST_CONTACT
        self.version = json.loads(self._send("GET", "/version", patience=patience, seconds=4).data)["gitVersion"]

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
            try:
                page = self._call("GET", f"{query.resource.path(query.namespace)}?{urlencode(options)}")
            except ApiError as error:  # If the first page's version is gone, the server offers to go on from now.
                onward = error.said.get("metadata", {}).get("continue")
                if error.status != HTTPStatus.GONE or onward in (None, options.get("continue")):
                    raise
                options["continue"] = onward
                continue
            if not page:
                return
            for item in page["items"] if query.resource in _MANY else ():
                item["metadata"].pop("managedFields", None)
            yield page
            options["continue"] = page["metadata"].get("continue")
            if not options["continue"]:
                return

    def watch(self, query: Query, version: str) -> Iterator[Obj]:
        """It returns once the server has taken the watch."""
        options = {"watch": 1, "resourceVersion": version, "allowWatchBookmarks": 1, "timeoutSeconds": _WATCH_SECONDS}
        path = f"{query.resource.path(query.namespace)}?{urlencode({**query.selectors, **options})}"
        return self._events(
            self._send("GET", path, patience=retry.ONCE, seconds=_WATCH_SECONDS + 3, preload_content=False)
        )

    def _events(self, answer: Any) -> Iterator[Obj]:
        try:
            for event in map(json.loads, answer):
                event["object"].get("metadata", {}).pop("managedFields", None)
                yield event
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
        options = urlencode({"container": container, "tailLines": _LOG_LINES, "limitBytes": _SENT_BYTES})
        path = f"{PODS.path(namespace_of(pod), name_of(pod))}/log?{options}{'&previous=true' * previous}"
        return log_tail(self._send("GET", path, patience=retry.THROUGH_KUBELET, seconds=10).data, _LOG_BYTES)

    def proxied(self, path: str, seconds: float) -> Obj:
        """JSON from a pod or a Service. It is asked once, since a 503 here is not the API server's own."""
        answer: Obj = json.loads(self._send("GET", path, patience=retry.ONCE, seconds=seconds).data)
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
        patience: retry.Patience = retry.PATIENT,
        **options: Any,
    ) -> Any:
        """The time that the server has been away is shared, so a thousand requests do not each wait it out."""
        data, repeats = None if body is None else json.dumps(body).encode(), 0
        while True:
            login = self._login.headers()
            try:
                answer = self._request(method, path, data, {**login, "Content-Type": content_type}, **options)
            except ApiError as error:
                now = time.monotonic()
                away = (
                    error.status in (0, HTTPStatus.TOO_MANY_REQUESTS) or error.status > HTTPStatus.INTERNAL_SERVER_ERROR
                )
                self._away_since = since = (self._away_since or now) if away else 0.0
                pause = patience.pause(error.status, repeats, since and now - since, error.retry_after, slow=error.slow)
                if error.status == HTTPStatus.UNAUTHORIZED and repeats < _RENEWALS and self._login.renew(login):
                    pause = 0
                if method == "POST" and error.said.get("reason") == "Conflict" and repeats < _CONCURRENCY:
                    pause = 0.1  # Creates at the same moment compete to update a ResourceQuota.
                if pause is None:
                    raise
                time.sleep(pause * random.uniform(1, 1.25))  # So that many do not come back as one.
                repeats += 1
            else:
                self._away_since = 0.0
                return answer

    def _request(
        self, method: str, path: str, data: bytes | None, headers: Obj, *, seconds: float = 60, **options: Any
    ) -> Any:
        server = self.settings.host.rstrip("/")
        try:
            answer = self._pool.request(
                method,
                server + path,
                body=data,
                headers=HTTPHeaderDict([*headers.items(), *self._acts_as, ("User-Agent", "gpuops.bringup")]),
                timeout=urllib3.Timeout(connect=min(seconds, 10), read=seconds),
                retries=False,
                **options,
            )
            is_json = "json" in answer.headers.get("Content-Type", "")
            if answer.status < HTTPStatus.MULTIPLE_CHOICES and (is_json or "/log?" in path):
                return answer
            text = answer.data.decode(errors="replace")
        except (urllib3.exceptions.HTTPError, OSError) as error:
            failure = ApiError(0, str(error), server)
            failure.slow = isinstance(error, urllib3.exceptions.ReadTimeoutError)
            raise failure from error
        said: Obj = {"message": redact_text(text)[:200]}
        with suppress(ValueError, TypeError):  # A proxy's error page is not the API server's Status.
            said = {**said, **json.loads(text)}
        failure = ApiError(answer.status, str(said["message"]).strip(), server)
        asked = answer.headers.get("Retry-After", "")
        failure.retry_after, failure.said = max(int(asked), 1) if asked.isdecimal() else None, said
        raise failure


def each(work: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
    """Several requests at once, but few enough for an API server that others share."""
    with ThreadPoolExecutor(_CONCURRENCY) as pool:
        return list(pool.map(work, items))
