"""One run at a time changes the release."""

from __future__ import annotations

import contextlib
import os
import socket
import threading
import time
from datetime import datetime, timezone
from http import HTTPStatus
from typing import Callable, Iterator

from .._cluster.api import Api, ApiError
from .._cluster.objects import OURS, Obj
from .._cluster.resources import LEASES, Query
from .._cluster.watch import Watch
from .._findings import Finding, StopError
from .._progress import Progress

NAME = "gpuops-bringup"
_DURATION_SECONDS, _RENEW_SECONDS, _WAIT_SECONDS = 15, 3, 900


@contextlib.contextmanager
def held(api: Api, namespace: str, progress: Callable[[str], None]) -> Iterator[None]:
    holder = _me() + os.urandom(3).hex()
    _acquire(api, namespace, holder, Progress(progress))
    done = threading.Event()

    def renew() -> None:
        while not done.wait(_RENEW_SECONDS):
            with contextlib.suppress(ApiError):
                _if_ours(api, namespace, holder, lambda lease: _take(api, lease, holder))

    thread = threading.Thread(target=renew, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        with contextlib.suppress(ApiError):  # It then expires.
            _if_ours(api, namespace, holder, lambda lease: api.delete(LEASES, lease, preconditions=_version(lease)))


def is_mine(api: Api, namespace: str) -> bool:
    lease = api.get(LEASES, NAME, namespace)
    return bool(lease and lease["spec"].get("holderIdentity", "").startswith(_me()))


def _me() -> str:
    return f"{socket.gethostname()}, process {os.getpid()}, "


def exists(api: Api, namespace: str) -> bool:
    """A run that was killed just after its change has left it. An account that may not look could not remove it."""
    try:
        return api.get(LEASES, NAME, namespace) is not None
    except ApiError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        return False


def _acquire(api: Api, namespace: str, holder: str, progress: Progress) -> None:
    """A Lease has expired once we have watched it go unrenewed for its duration, so clocks need not agree."""
    seen, since, other = None, 0.0, "nobody"
    looked = time.monotonic()
    with Watch(api, [Query(LEASES, namespace, fields=f"metadata.name={NAME}")]) as watch:
        for objects in watch.changes(_WAIT_SECONDS):
            lease = next(iter(objects["Lease"]), None)
            outage, looked = time.monotonic() - looked > _RENEW_SECONDS, time.monotonic()  # Nobody could renew it then.
            if lease and (outage or _version(lease) != seen):
                seen, since, other = _version(lease), time.monotonic(), lease["spec"].get("holderIdentity")
            try:
                if lease is None:
                    api.create(
                        LEASES,
                        {"metadata": {"name": NAME, "namespace": namespace, "labels": OURS}, "spec": _spec(holder)},
                    )
                    return
                expired = time.monotonic() - since > lease["spec"].get("leaseDurationSeconds", 0)
                if (expired or other == holder) and _take(api, lease, holder):
                    return
            except ApiError as error:
                if error.status != HTTPStatus.CONFLICT:
                    raise
            progress.show({"the release": f"another run to finish, or to prove dead ({other})"})
    summary = f"another run has been changing the release for {_WAIT_SECONDS} s"
    raise StopError(
        Finding(
            "release-locked",
            summary,
            "let it finish, or end it; then run again",
            [f"Lease {namespace}/{NAME}: {other}"],
        )
    )


def _if_ours(api: Api, namespace: str, holder: str, act: Callable[[Obj], object]) -> None:
    lease = api.get(LEASES, NAME, namespace)
    if lease and lease["spec"].get("holderIdentity") == holder:
        act(lease)


def _take(api: Api, lease: Obj, holder: str) -> Obj:
    return api.patch(LEASES, lease, {"metadata": _version(lease), "spec": _spec(holder)})


def _version(lease: Obj) -> Obj:
    return {"resourceVersion": lease["metadata"]["resourceVersion"]}


def _spec(holder: str) -> Obj:
    now = datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    return {"holderIdentity": holder, "leaseDurationSeconds": _DURATION_SECONDS, "renewTime": now}
