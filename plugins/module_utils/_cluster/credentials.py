"""Find out which cluster is meant, once, so that the API client and Helm can never disagree."""

from __future__ import annotations

import copy
import os
import threading
from pathlib import Path
from typing import Any, Mapping
from urllib.parse import urlsplit

import yaml
from kubernetes import client, config
from requests.utils import get_auth_from_url, get_environ_proxies
from urllib3 import make_headers

from .._findings import Finding, StopError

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
        settings.api_key = dict.fromkeys(("authorization", "BearerToken"), f"Bearer {params['api_key']}")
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


def headers(settings: client.Configuration) -> dict[str, str]:
    """Asked for each request, since this is what renews an expired token."""
    # Renewing also puts the kubeconfig's server back in place of the options', so it gets a copy. Tokens are shared.
    value = copy.copy(settings).auth_settings().get("BearerToken", {}).get("value")
    return {"Authorization": value} if value else {}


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
        # Of several files, kubectl takes the first one's current context, and the Python client the last one's.
        files = [yaml.safe_load(path.read_bytes()) for path in paths]
        context = context or next(filter(None, (file.get("current-context") for file in files)), None)
        chosen = _entry(files, "context", context)
        user = _entry(files, "user", chosen.get("user"))
        # An OIDC provider can replace the refresh token, and the old one is then void.
        config.load_kube_config(names, context, settings, persist_config="auth-provider" in user)
    except yaml.MarkedYAMLError as error:  # Its own text quotes the line, which may hold a token.
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise _unusable(names, f"line {line}: {error.problem}") from error
    except UnicodeDecodeError as error:
        raise _unusable(names, "it is not UTF-8; save it as that") from error
    except (AttributeError, KeyError, TypeError) as error:
        raise _unusable(names, "it does not have the shape of a kubeconfig") from error
    except (config.ConfigException, OSError, ValueError, yaml.YAMLError) as error:
        raise _unusable(names, str(error)) from error
    if any(user.get(key) for key in ("as", "as-groups", "as-uid")):
        raise _unusable(names, "its user has `as`, which the Python client ignores; use one that does not impersonate")
    if user.get("exec") and not (settings.api_key or settings.cert_file):  # The client only logs that.
        raise _unusable(names, f"its credential plugin {user['exec'].get('command')} failed; install it, or log in")
    return _entry(files, "cluster", chosen.get("cluster")).get("proxy-url")


def _entry(files: list[Any], kind: str, name: str | None) -> dict[str, Any]:
    found = (item[kind] for file in files for item in file.get(f"{kind}s") or () if item["name"] == name)
    return next(found, None) or {}


def _load_service_account(settings: client.Configuration) -> None:
    try:
        config.load_incluster_config(settings)
    except config.ConfigException as error:
        raise _unusable("this pod's service account", str(error)) from error


def _unusable(source: str, reason: str) -> StopError:
    fix = "check it, and gpu_context, with `kubectl config get-contexts`"
    return StopError(Finding("kubeconfig-invalid", f"cannot use {source}", fix, [reason]))
