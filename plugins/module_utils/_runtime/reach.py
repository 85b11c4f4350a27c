"""How this host gets to registries: directly, or through a proxy."""

from __future__ import annotations

import base64
import contextlib
import hashlib
import http.client
import ipaddress
import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from pathlib import Path
from typing import Iterable, Sequence
from urllib.parse import unquote, urlsplit

from .._host.files import read
from .._proxy import Proxy

_PROBE_SECONDS = 5
_ADDRESS = r"((?:[\w-]+\.)*[\w-]+(?::\d{1,5})?)"
# Where runtimes and distributions list their mirrors.
_MIRROR_FILES = (
    "etc/containerd/**/*.toml",
    "etc/docker/daemon.json",
    "etc/containers/registries.conf",
    "etc/containers/registries.conf.d/*.conf",
    "etc/rancher/*/registries.yaml",
    "etc/k0s/**/*.toml",
    "var/snap/microk8s/current/args/certs.d/*/hosts.toml",
)
_PRIVATE_RANGES = ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16")


def settings_digest(proxy: Proxy, also_direct: Sequence[str]) -> str:
    """Without the login, which a digest would let anyone guess at."""
    variables = {name: text.rpartition("@")[2] for name, text in proxy.environment(*also_direct).items()}
    return hashlib.sha256(json.dumps([variables, proxy.ca.strip(), proxy.has_password]).encode()).hexdigest()[:12]


def stay_direct(url: str, registries: Iterable[str], root: Path = Path("/")) -> list[str]:
    """What to add to NO_PROXY, so that whatever the host can pull today still comes.

    That is each known registry which it reaches by itself, and which is internal or out of the proxy's reach. For
    those that nobody has pulled from yet, it is the host's own domains and the private ranges.
    """
    known = sorted({*registries, *configured(root)})
    with ThreadPoolExecutor(16) as pool:
        direct = [name for name, keep in zip(known, pool.map(lambda name: _is_direct(url, name), known)) if keep]
    searched = " ".join(re.findall(r"(?m)^(?:search|domain)\s(.*)", read(root / "etc/resolv.conf"))).split()
    domains = [f".{name.strip('.')}" for name in searched if "." in name.strip(".")]
    proxied = [_split(name)[0] for name in known if name not in direct]
    domains = [domain for domain in domains if not any(host.endswith(domain) for host in proxied)]
    only_by_proxy = [address for host in proxied for address in _literal(host)]
    ranges = [text for text in _PRIVATE_RANGES if not any(item in ipaddress.ip_network(text) for item in only_by_proxy)]
    return list(dict.fromkeys([*(_split(name)[0] for name in direct), *domains, *ranges]))


def configured(root: Path) -> set[str]:
    """The mirrors and registries in the runtime's files, each with its port."""
    text = "\n".join(read(file) for pattern in _MIRROR_FILES for file in root.glob(pattern))
    text = re.sub(r"(?m)^\s*#.*", "", text)
    urls = re.findall(rf"(https?)://(?:[^\s/@]*@)?{_ADDRESS}", text)
    named = re.findall(rf"""(?m)^\s*(?:location|sandbox(?:_image)?)\s*=\s*["']{_ADDRESS}""", text)
    folders = [path.name for path in root.glob("etc/*/certs.d/*") if re.fullmatch(_ADDRESS, path.name)]
    return {
        *named,
        *folders,
        *(f"{name}:80" if scheme == "http" and ":" not in name else name for scheme, name in urls),
    }


def refusal(url: str) -> str:
    """A proxy works if it can be reached and takes the login. What it then allows is its own policy."""
    try:
        status = _tunnel(url, "nvcr.io:443")
    except (OSError, ValueError, http.client.HTTPException) as error:
        return str(error)
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.PROXY_AUTHENTICATION_REQUIRED):
        return "it refuses the login" if urlsplit(url).username else "it asks for a login"
    return ""


def _is_direct(url: str, registry: str) -> bool:
    host, port = _split(registry)
    try:
        addresses = [address for item in socket.getaddrinfo(host, port) for address in _literal(str(item[4][0]))]
        if all(address.is_global for address in addresses) and _tunnel(url, f"{host}:{port}") == HTTPStatus.OK:
            return False
        socket.create_connection((host, port), _PROBE_SECONDS).close()
    except (OSError, ValueError, OverflowError, http.client.HTTPException):
        return False
    return True


def _tunnel(url: str, target: str) -> int | None:
    """The proxy's answer to a CONNECT. None if it took the connection, and gave no answer that we can read."""
    parts = urlsplit(url)
    address = (parts.hostname or "", parts.port or {"http": 80, "https": 443}.get(parts.scheme, 1080))
    if parts.scheme != "http":
        socket.create_connection(address, _PROBE_SECONDS).close()
        return None
    login = base64.b64encode(f"{unquote(parts.username or '')}:{unquote(parts.password or '')}".encode()).decode()
    headers = {"Host": target, **({"Proxy-Authorization": f"Basic {login}"} if parts.username else {})}
    with contextlib.closing(http.client.HTTPConnection(*address, timeout=_PROBE_SECONDS)) as connection:
        connection.connect()
        with contextlib.suppress(socket.timeout):  # It is trying the registry, so it has taken the login.
            connection.request("CONNECT", target, headers=headers)
            return connection.getresponse().status
    return None


def _split(registry: str) -> tuple[str, int]:
    host, _, port = registry.partition(":")
    return host, int(port or 443)


def _literal(host: str) -> list[ipaddress.IPv4Address | ipaddress.IPv6Address]:
    with contextlib.suppress(ValueError):
        return [ipaddress.ip_address(host)]
    return []
