"""The values that a proxy and a mirror amount to, and the Secrets and ConfigMaps that those name."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Iterator, Sequence

from .._cluster.objects import OURS, Obj, name_of
from .._cluster.resources import CONFIG_MAPS, SECRETS, Resource
from .._core.redact import redact_text
from .._findings import WARNING, Finding, StopError
from .._proxy import Proxy
from .._values.chart import Chart
from .._values.tree import Values, env_list, env_of, get, merge, nest
from . import mirror
from .mirror import Mirror
from .operands import DRIVER
from .request import Request
from .stored import our_secret

PROXY_NAME, CA_NAME, PACKAGES_NAME = "gpuops-bringup-proxy", "gpuops-bringup-proxy-ca", "gpuops-bringup-packages"
OBJECTS = ((SECRETS, PROXY_NAME), (SECRETS, mirror.SECRET_NAME), (CONFIG_MAPS, CA_NAME), (CONFIG_MAPS, PACKAGES_NAME))


def settings(
    request: Request, chart: Chart, others: Values, namespace: str, direct: Sequence[str]
) -> tuple[Values, list[tuple[Resource, Obj]]]:
    """All that the user's settings ask for. `others` are the values that hold without them."""
    own = request.settings.values
    effective = merge(chart.defaults, others, own)
    has_driver = isinstance(effective.get("driver"), dict) and DRIVER.enabled(effective)
    theirs = env_of(others, "driver")
    proxy = request.proxy
    if proxy.https and proxy.https in (str(theirs.get(name)).rstrip("/") for name in ("HTTPS_PROXY", "https_proxy")):
        proxy = replace(proxy, http="", https="")  # Writing it anew would only reload the driver.
    if has_driver and proxy.has_password and not chart.reads.covers(("driver", "secretEnv")):
        summary = f"chart {chart.version} has no driver.secretEnv, so the proxy's password would be stored in the open"
        raise StopError(
            Finding(
                "proxy-secret-unsupported", summary, "use chart v25.10.0 or later, or a proxy that needs no password"
            )
        )
    env = env_list(proxy.environment(*direct)) if has_driver and not proxy.has_password else []
    named = {
        key: (kind, item)
        for key, kind, item in (_for_driver(proxy, request.mirror, namespace, direct) if has_driver else ())
        if get(effective, key, "") in ("", name_of(item))  # An object of the user's own stays.
    }
    objects = list(named.values())
    if request.mirror.login:
        secret = our_secret(mirror.SECRET_NAME, namespace, {".dockerconfigjson": request.mirror.docker_config()})
        objects.append((SECRETS, {**secret, "type": "kubernetes.io/dockerconfigjson"}))
    names = (nest(key, name_of(item)) for key, (_, item) in named.items())
    first = nest("driver.env", env) if env else {}
    return merge(first, own, *names, request.mirror.values(chart, effective), env_by_name=True), objects


def overridden(request: Request, effective: Values) -> Iterator[Finding]:
    """Where the user's own values keep a part of gpu_proxy or gpu_mirror from the driver."""
    if not DRIVER.enabled(effective):
        return
    for key, _, item in _for_driver(request.proxy, request.mirror, "", ()):
        if get(effective, key, "") not in ("", name_of(item)):
            summary = f"your {key} takes the place of ours, which would hold {', '.join(item['data'])}"
            yield Finding(
                "proxy-overridden",
                summary,
                f"see that {get(effective, key)} holds the same, or drop the key",
                severity=WARNING,
            )
    given, wanted = env_of(effective, "driver"), request.proxy.environment()
    if any(str(given.get(name, url)).rstrip("/") != url for name, url in wanted.items() if name.lower() != "no_proxy"):
        summary = "proxy variables in driver.env outrank gpu_proxy"
        yield Finding("proxy-overridden", summary, "take them out of driver.env", severity=WARNING)


def _for_driver(
    proxy: Proxy, mirrors: Mirror, namespace: str, direct: Sequence[str]
) -> Iterator[tuple[str, Resource, Obj]]:
    """Each object, with the value that names it."""
    sources = mirrors.package_sources()
    if proxy.has_password:
        yield "driver.secretEnv", SECRETS, our_secret(PROXY_NAME, namespace, proxy.environment(*direct))
    if proxy.ca:  # Debian's tools read any *.crt. Red Hat's read only the bundle.
        files = dict.fromkeys(("proxy-ca.crt", "tls-ca-bundle.pem"), proxy.ca)
        yield "driver.certConfig.name", CONFIG_MAPS, _config_map(CA_NAME, namespace, files)
    if any(
        redact_text(text) != text or re.search(r"^\s*\w*password\s*=", text, re.MULTILINE) for text in sources.values()
    ):
        summary = (
            "a file of gpu_mirror.package_files holds a password, and the operator takes these only from a ConfigMap"
        )
        raise StopError(Finding("mirror-invalid", summary, "use a package mirror that needs no login"))
    if sources:
        yield "driver.repoConfig.configMapName", CONFIG_MAPS, _config_map(PACKAGES_NAME, namespace, sources)


def _config_map(name: str, namespace: str, data: dict[str, str]) -> Obj:
    return {"metadata": {"name": name, "namespace": namespace, "labels": OURS}, "data": data}
