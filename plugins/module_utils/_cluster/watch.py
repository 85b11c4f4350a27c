"""A live copy of some objects: list, then watch."""

from __future__ import annotations

import queue
import threading
import time
from http import HTTPStatus
from typing import Iterator, Sequence

from .api import Api, ApiError, each
from .objects import Obj
from .resources import Query

_TICK_SECONDS = 1.0
_AWAY_SECONDS = 300  # The operator's toolkit can restart a cluster's only server.
_FATAL = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)


class Watch:
    """Use as a context manager, and iterate over `changes`."""

    def __init__(self, api: Api, queries: Sequence[Query]) -> None:
        self._api, self._queries = api, queries
        self._objects: dict[Query, dict[str, Obj]] = {}
        self._versions: dict[Query, str] = {}
        self._trouble: dict[Query, tuple[float, ApiError]] = {}
        self._news: queue.SimpleQueue[ApiError | None] = queue.SimpleQueue()
        self._closed = threading.Event()

    def __enter__(self) -> Watch:
        for query, version in zip(self._queries, each(self._list, self._queries)):
            if version:
                threading.Thread(target=self._follow, args=(query,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()

    def current(self) -> dict[str, list[Obj]]:
        """The objects of each kind."""
        found: dict[str, list[Obj]] = {}
        for query in self._queries:
            found.setdefault(query.resource.kind, []).extend(self._objects[query].copy().values())
        return found

    def changes(self, seconds: float) -> Iterator[dict[str, list[Obj]]]:
        """Yield at once, then after each burst of changes and at least once a second, until time is up.

        Nothing is yielded while a watch is broken, since old objects would be judged as if they were current.
        """
        deadline = time.monotonic() + seconds
        while True:
            trouble = list(self._trouble.copy().values())
            if not trouble:
                yield self.current()
            left = deadline - time.monotonic()
            for since, failure in trouble:
                if left <= 0 or time.monotonic() - since > _AWAY_SECONDS:
                    raise failure
            if left <= 0:
                return
            try:
                news = [self._news.get(timeout=min(left, _TICK_SECONDS))]
            except queue.Empty:
                continue
            news += [self._news.get() for _ in range(self._news.qsize())]
            for error in filter(None, news):
                raise error

    def _list(self, query: Query) -> str:
        objects, version = {}, ""
        for page in self._api.pages(query):
            objects.update({item["metadata"]["uid"]: item for item in page["items"]})
            version = version or page["metadata"]["resourceVersion"]
        self._objects[query], self._versions[query] = objects, version
        self._news.put(None)
        return self._versions[query]

    def _follow(self, query: Query) -> None:
        while not self._closed.is_set():
            began = time.monotonic()
            try:
                self._stream(query)
            except ApiError as error:
                if error.status in _FATAL:
                    self._news.put(error)
                    return
                if error.status in (HTTPStatus.GONE, HTTPStatus.NOT_FOUND):
                    self._versions[query] = ""
                self._trouble[query] = (self._trouble.get(query, (time.monotonic(),))[0], error)
            self._closed.wait(began + _TICK_SECONDS - time.monotonic())  # Do not hammer a server that is in trouble.

    def _stream(self, query: Query) -> None:
        """Go on from the last version seen, or list again if the server has forgotten that one."""
        version = self._versions[query] or self._list(query)
        events = self._api.watch(query, version) if version else iter(())
        if self._trouble.pop(query, None):
            self._news.put(None)
        for event in events:
            if event["type"] == "ERROR" or self._closed.is_set():
                self._versions[query] = ""
                return
            metadata = event["object"]["metadata"]
            self._versions[query] = metadata["resourceVersion"]
            if event["type"] == "DELETED":
                self._objects[query].pop(metadata["uid"], None)
            elif event["type"] != "BOOKMARK":
                self._objects[query][metadata["uid"]] = event["object"]
            self._news.put(None)
