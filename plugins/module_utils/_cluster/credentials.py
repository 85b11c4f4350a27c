"""Find out which cluster is meant, once, so that the API client and Helm can never disagree."""

from __future__ import annotations

import copy
import logging
import os
import re
import threading
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator, Mapping
from urllib.parse import quote, urlsplit

from kubernetes import client, config
from kubernetes.config.kube_config import KubeConfigLoader
from requests.utils import get_auth_from_url, get_environ_proxies
from urllib3 import make_headers

from .._core.files import CERTIFICATE_BYTES, MIB, read_limited, require_small_file
from .._core.redact import remember
from .._findings import Finding, StopError
from .._values.loader import UnreadableError
from . import kubeconfig

_OVERRIDES = {
    "host": "host",
    "ca_cert": "ssl_ca_cert",
    "client_cert": "cert_file",
    "client_key": "key_file",
    "validate_certs": "verify_ssl",
}


class Login:
    """Credentials that several threads share. A credential plugin runs for one of them at a time."""

    def __init__(self, params: Mapping[str, Any]) -> None:
        self._params, self._lock = params, threading.Lock()
        self.settings = load(params)

    def headers(self) -> dict[str, str]:
        with self._lock:
            return headers(self.settings)

    def renew(self, refused: Mapping[str, str]) -> bool:
        """A token can end before its time, or have none. Return whether there is another one now."""
        with self._lock:
            if headers(self.settings) == refused:
                new = load(self._params)
                self.settings.api_key, self.settings.refresh_api_key_hook = new.api_key, new.refresh_api_key_hook
            return headers(self.settings) != refused


def load(params: Mapping[str, Any]) -> client.Configuration:
    settings, proxy = client.Configuration(), None
    settings.acts_as = {}  # The kubeconfig's `as` fields, which the client ignores.
    named = params["kubeconfig"] or os.environ.get("KUBECONFIG")
    paths = [Path(name).expanduser() for name in (named or "~/.kube/config").split(os.pathsep) if name]
    existing = [path for path in paths if os.path.exists(path)]
    if params["host"] and not params["kubeconfig"] and (params["api_key"] or params["client_cert"]):
        pass  # These say it all. A stray kubeconfig must not lend its credentials to another server.
    elif existing:
        proxy = _load_files(settings, existing, params["context"])
    elif not named and "KUBERNETES_SERVICE_HOST" in os.environ:
        _load_service_account(settings)
    else:
        fix = "set gpu_kubeconfig (the module option kubeconfig) or KUBECONFIG to the cluster's kubeconfig"
        raise StopError(Finding("kubeconfig-missing", f"there is no kubeconfig at {', '.join(map(str, paths))}", fix))
    for option, attribute in _OVERRIDES.items():
        if params[option] is not None:
            setattr(settings, attribute, params[option])
    if params["api_key"]:
        settings.refresh_api_key_hook = None
        settings.api_key = dict.fromkeys(("authorization", "BearerToken"), f"Bearer {params['api_key'].strip()}")
    for path in filter(None, (settings.verify_ssl and settings.ssl_ca_cert, settings.cert_file, settings.key_file)):
        try:
            require_small_file(path, CERTIFICATE_BYTES)
        except OSError as error:
            summary = f"cannot use the certificate or key {path}"
            raise StopError(Finding("kubeconfig-invalid", summary, "give a PEM file", [str(error.strerror)])) from error
    _set_proxy(settings, proxy)
    return settings


def _set_proxy(settings: client.Configuration, named: str | None) -> None:
    """As kubectl does. Each version of the client has gaps of its own here."""
    place = urlsplit(settings.host)
    local = place.hostname in ("localhost", "127.0.0.1", "::1")
    settings.proxy = named or (None if local else get_environ_proxies(settings.host).get(place.scheme))
    settings.no_proxy = ""
    login = ":".join(get_auth_from_url(settings.proxy or ""))
    settings.proxy_headers = make_headers(proxy_basic_auth=login) if login != ":" else None


@contextmanager
def _client_errors() -> Iterator[list[str]]:
    """The client logs what a credential plugin printed when it failed. That must not reach the screen unredacted."""
    said: list[str] = []

    def keep(record: logging.LogRecord) -> bool:
        said.append(record.getMessage())
        return False

    logging.root.addFilter(keep)
    try:
        yield said
    finally:
        logging.root.removeFilter(keep)


def headers(settings: client.Configuration) -> dict[str, str]:
    """Asked for each request, since this is what renews an expired token."""
    # Renewing also puts the kubeconfig's server back in place of the options', so it gets a copy. Tokens are shared.
    with _client_errors():
        value = copy.copy(settings).auth_settings().get("BearerToken", {}).get("value") or ""
    scheme, _, token = value.partition(" ")
    token = token.strip()  # A token made with `echo` ends in a newline.
    remember(token)
    if not re.fullmatch("[ -~]*", token):
        fix = "check the kubeconfig's token or tokenFile, and K8S_AUTH_API_KEY"
        raise StopError(Finding("kubeconfig-invalid", "the API token has several lines, or is not ASCII", fix))
    return {"Authorization": f"{scheme} {token}"} if token else {}


def impersonation(settings: client.Configuration) -> list[tuple[str, str]]:
    """The headers for the kubeconfig's `as` fields. A name can repeat."""
    fields = settings.acts_as
    extra = fields.get("as-user-extra", {})
    return [
        *((f"Impersonate-{name}", fields[key]) for key, name in (("as", "User"), ("as-uid", "Uid")) if key in fields),
        *(("Impersonate-Group", group) for group in fields.get("as-groups", ())),
        *((f"Impersonate-Extra-{quote(key, safe='')}", value) for key in extra for value in extra[key]),
    ]


def as_kubeconfig(settings: client.Configuration) -> dict[str, Any]:
    scheme, _, token = headers(settings).get("Authorization", "").partition(" ")
    cluster = {
        "server": settings.host,
        "certificate-authority": settings.verify_ssl and settings.ssl_ca_cert and os.path.abspath(settings.ssl_ca_cert),
        "insecure-skip-tls-verify": not settings.verify_ssl,
        "tls-server-name": settings.tls_server_name,
        "proxy-url": settings.proxy not in _environment_proxies() and settings.proxy,
    }
    user = {
        **settings.acts_as,
        "token": scheme.lower() == "bearer" and token,
        "client-certificate": settings.cert_file and os.path.abspath(settings.cert_file),
        "client-key": settings.key_file and os.path.abspath(settings.key_file),
    }
    return {
        "current-context": "run",
        "contexts": [{"name": "run", "context": {"cluster": "run", "user": "run"}}],
        "clusters": [{"name": "run", "cluster": {key: value for key, value in cluster.items() if value}}],
        "users": [{"name": "run", "user": {key: value for key, value in user.items() if value}}],
    }


def _environment_proxies() -> list[str]:
    """Helm reads these itself, together with their exceptions."""
    return [value for name, value in os.environ.items() if name.lower().endswith("_proxy")]


def _load_files(settings: client.Configuration, paths: list[Path], context: str | None) -> str | None:
    """Return the cluster's `proxy-url`."""
    names = os.pathsep.join(map(str, paths))
    try:
        cluster_entry, user_entry = kubeconfig.choose(paths, context)
        cluster, user = cluster_entry.given(), user_entry.given()
        if "tokenFile" in user and ("token" not in user or os.path.exists(user["tokenFile"])):
            user["token"] = read_limited(user["tokenFile"], MIB).decode("utf-8-sig")
        if "://" not in cluster["server"]:
            secure = any(key.startswith(("certificate-", "client-", "insecure-")) for key in {**cluster, **user})
            cluster["server"] = f"http{'s' * secure}://{cluster['server']}"
        chosen = {
            "contexts": [{"name": "run", "context": {"cluster": "run", "user": "run"}}],
            "clusters": [{"name": "run", "cluster": cluster}],
            "users": [{"name": "run", "user": user}],
        }
        # An OIDC provider can replace the refresh token, and the old one is then void.
        loader = KubeConfigLoader(
            chosen, "run", config_base_path=str(user_entry.path.absolute().parent), config_persister=user_entry.save
        )
        with _client_errors() as said:
            loader.load_and_set(settings)
    except (AttributeError, KeyError, TypeError) as error:
        raise _unusable(names, "it does not have the shape of a kubeconfig") from error
    except (config.ConfigException, OSError, ValueError, UnreadableError) as error:
        raise _unusable(names, str(error)) from error
    if user.get("exec") and not (settings.api_key or settings.cert_file):
        reason = f"its credential plugin {user['exec'].get('command')} failed; install it, or log in"
        raise _unusable(names, reason, *said)
    settings.acts_as = {key: value for key, value in user.items() if key == "as" or key.startswith("as-")}
    return cluster.get("proxy-url")


def _load_service_account(settings: client.Configuration) -> None:
    try:
        config.load_incluster_config(settings)
    except config.ConfigException as error:
        raise _unusable("this pod's service account", str(error)) from error


def _unusable(source: str, *reasons: str) -> StopError:
    fix = "check it, and gpu_context, with `kubectl config get-contexts`"
    return StopError(Finding("kubeconfig-invalid", f"cannot use {source}", fix, reasons))
