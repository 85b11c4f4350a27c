"""Reach a Prometheus: through the API server's proxy, or by its URL."""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import partial
from http.client import HTTPException
from typing import Any, Callable, Mapping
from urllib.error import HTTPError
from urllib.parse import urlencode

from ansible.module_utils.urls import ConnectionError as UrlError
from ansible.module_utils.urls import open_url

from .._cluster.api import Api, ApiError
from .._cluster.objects import Obj, full_name, is_ready, labels_of, name_of, namespace_of, search
from .._cluster.resources import PODS, SERVICES, Query
from .settings import SERVICE

_SECONDS = 15


class NoAnswerError(Exception):
    pass


@dataclass(frozen=True)
class Server:
    title: str
    get: Callable[[str], Obj]

    def ask(self, what: str, take: Callable[[Obj], None], **options: str) -> None:
        """Give the answer's data to `take`."""
        try:
            take(self.get(f"/api/v1/{what}?{urlencode(options)}")["data"])
        except ApiError as error:
            raise NoAnswerError(f"{self.title}: {error.message or error.status}") from error
        except HTTPError as error:
            raise NoAnswerError(f"{self.title}: it answered {error.code} {error.reason}") from error
        except (OSError, UrlError, HTTPException) as error:
            raise NoAnswerError(f"{self.title}: {error}") from error
        except (ValueError, LookupError, TypeError) as error:
            raise NoAnswerError(f"{self.title}: the answer is not a Prometheus's") from error


def named(api: Api, settings: Mapping[str, Any]) -> Server:
    match = SERVICE.fullmatch(settings["service"] or "")
    if match:
        return _proxied(api, f"Service {match[0]}", f"{SERVICES.path(match[1])}/{match[2]}", match[3])
    return Server(settings["url"], partial(_direct, settings))


def servers_of(api: Api, prometheus: Obj) -> list[Server]:
    """One pod of each shard. The Service that its operator makes is shared by every Prometheus of a namespace."""
    title, namespace = f"Prometheus {full_name(prometheus)}", namespace_of(prometheus)
    try:
        pods = api.list(Query(PODS, namespace, f"operator.prometheus.io/name={name_of(prometheus)}"))
    except ApiError as error:
        raise NoAnswerError(f"{title}: {error.message}") from error
    shards = {labels_of(pod).get("operator.prometheus.io/shard"): name_of(pod) for pod in pods if is_ready(pod)}
    if not shards:
        raise NoAnswerError(f"{title}: none of its pods is ready")
    scheme = "https" if search("spec.web.tlsConfig", prometheus) else "http"
    return [
        _proxied(api, title, f"{PODS.path(namespace)}/{scheme}:{name}:9090", search("spec.routePrefix", prometheus))
        for name in shards.values()
    ]


def _proxied(api: Api, title: str, path: str, prefix: str | None) -> Server:
    base = f"{path}/proxy/{(prefix or '').strip('/')}".rstrip("/")
    return Server(title, lambda rest: api.proxied(base + rest, _SECONDS))


def _direct(settings: Mapping[str, Any], path: str) -> Obj:
    """A redirect is not followed, since the token would go with it."""
    answer = open_url(
        settings["url"].rstrip("/") + path,
        headers={"Authorization": f"Bearer {settings['token'].strip()}"} if settings["token"] else {},
        ca_path=settings["ca_file"] or None,
        follow_redirects="none",
        use_netrc=False,
        timeout=_SECONDS,
    )
    found: Obj = json.load(answer)
    return found
