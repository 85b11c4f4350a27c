"""A proxy for the runtime's own image pulls: an environment file that its systemd unit loads."""

from __future__ import annotations

import contextlib
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any, Mapping

from .._command import execute
from .._entry import Call
from .._findings import INFO, WARNING, Finding, StopError, result
from .._host import kubelet, platforms
from .._host.files import SETTINGS_DIGEST, SETTINGS_FOLDER, pairs, read
from .._proxy import Proxy
from . import reach, service, units
from .transaction import Transaction
from .units import Unit

FOLDER = Path(SETTINGS_FOLDER)
ENVIRONMENT = FOLDER / "runtime.env"
_CA = FOLDER / "ca/proxy.crt"
_DROP_IN = "/etc/systemd/system/{}.d/zz-gpuops-bringup.conf"
# systemd shows `Environment=` to every user. It reads this file at each start, with no daemon-reload.
_LOAD = f"[Service]\nEnvironmentFile=-{ENVIRONMENT}\n"
_MARK = "GPUOPS_BRINGUP"  # Tells from outside whether the service has started on these files.
_DIRECT = "GPUOPS_DIRECT"  # The part of NO_PROXY that we found out by ourselves.


def run(call: Call) -> dict[str, Any]:
    params = call.params
    proxy = replace(Proxy.from_option(params["proxy"] and {**params["proxy"], "ca_file": None}), ca=params["ca"] or "")
    proxy = proxy if params["state"] == "present" else Proxy()
    if not (proxy.http or proxy.ca or FOLDER.exists()):
        return result([], restarted=False)
    unit = units.find(params["runtime"] or kubelet.observe(Path("/"), platforms.detect(Path("/"))).runtime)
    environment = unit.environment()
    findings = _theirs(unit, environment) if proxy.http else []
    sets_proxy = proxy.http and not any(finding.severity == INFO for finding in findings)
    variables = _variables(proxy, params, environment, unit) if sets_proxy else {}
    files = _files(unit, environment, variables, proxy.ca, reach.settings_digest(proxy, params["also_direct"]))
    change = Transaction(files, private=(ENVIRONMENT,))
    mark = re.search(f"{_MARK}=(.*)", files[ENVIRONMENT] or "")
    restart = environment.get(_MARK) != (mark and mark[1])
    reload = bool(mark) and _DROP_IN.format(unit.name) not in unit.drop_ins
    if change.changed or restart:
        _check(unit, variables, params, restart=restart, reload=reload)
    if restart and unit.is_server and not (call.check_mode or params["_turn"]):
        return units.NEEDS_TURN

    def activate() -> str:
        tidy = not (mark or params["gpu_pods"])  # Without it, systemd only warns that a drop-in has gone.
        problem = execute("systemctl", "daemon-reload", seconds=60).error if reload or tidy else ""
        return problem or (service.restart(unit.name) if restart else "")

    try:
        if (change.changed or restart) and not call.check_mode:
            change.commit(unit.name, activate, activate)
    finally:  # The folder goes last: while it is there, a removal that was interrupted is taken up again.
        for folder in () if call.check_mode else (_CA.parent, FOLDER):
            with contextlib.suppress(OSError):
                folder.rmdir()
    diffs = [*change.diffs(), *([{"prepared": f"restart {unit.name}\n"}] if restart else [])]
    return result(findings, changed=bool(change.changed or restart), restarted=restart, unit=unit.name, diff=diffs)


def _theirs(unit: Unit, environment: Mapping[str, str]) -> list[Finding]:
    """Once we have set a proxy, it is ours to keep up to date."""
    if "_PROXY=" in read(ENVIRONMENT) or (_MARK in environment and not ENVIRONMENT.exists()):
        return []
    names = [prefix + name for prefix in (unit.prefix, "") for name in ("HTTPS_PROXY", "https_proxy")]
    url = next(filter(None, map(environment.get, names)), "")
    if "docker" in unit.name and re.search(r'"https-proxy"\s*:\s*"[^"]', read(Path("/etc/docker/daemon.json"))):
        return [
            Finding(
                "runtime-proxy-kept",
                "Docker's own proxy setting is kept",
                "nothing to do",
                ["/etc/docker/daemon.json"],
                severity=INFO,
            )
        ]
    if not url:
        return []
    url = url if "://" in url else f"http://{url}"
    problem = reach.refusal(url)
    if problem:
        summary = "the runtime's own proxy does not work, so gpu_proxy takes its place"
        return [
            Finding(
                "runtime-proxy-overridden",
                summary,
                "remove the old setting where it was written",
                [f"{unit.name}: {url}: {problem}"],
                severity=WARNING,
            )
        ]
    return [
        Finding(
            "runtime-proxy-kept",
            "the runtime's own proxy works, and is kept",
            "nothing to do",
            [f"{unit.name}: {url}"],
            severity=INFO,
        )
    ]


def _variables(proxy: Proxy, params: Mapping[str, Any], environment: Mapping[str, str], unit: Unit) -> dict[str, str]:
    """What stays direct is found out when the settings change, and then kept: a second run must change nothing."""
    stored, digest = pairs(read(ENVIRONMENT)), reach.settings_digest(proxy, params["also_direct"])
    direct = stored.get(_DIRECT, "").split(",")
    if stored.get(SETTINGS_DIGEST) != digest:
        names = [prefix + name for prefix in (unit.prefix, "") for name in ("NO_PROXY", "no_proxy")]
        theirs = "" if _MARK in environment else next(filter(None, map(environment.get, names)), "")
        direct += [*re.findall(r"[\w.:/-]+", theirs), *reach.stay_direct(proxy.https, params["registries"])]
    direct = list(dict.fromkeys(filter(None, direct)))
    return {**proxy.environment(*params["also_direct"], *direct), _DIRECT: ",".join(direct)}


def _files(
    unit: Unit, environment: Mapping[str, str], variables: Mapping[str, str], ca: str, digest: str
) -> dict[Path, str | None]:
    """None for a file that must not be there."""
    if ca:  # Go programs read these folders besides the system's bundle, so the rest of the host is unaffected.
        usual = environment.get(f"{unit.prefix}SSL_CERT_DIR", "/etc/ssl/certs:/etc/pki/tls/certs").split(":")
        variables = {**variables, "SSL_CERT_DIR": ":".join(dict.fromkeys([str(_CA.parent), *usual]))}
    text = "".join(f"{unit.prefix * (name != _DIRECT)}{name}={value}\n" for name, value in variables.items())
    text += f"{SETTINGS_DIGEST}={digest}\n" if text else ""
    old, _, old_mark = read(ENVIRONMENT).rpartition(f"{_MARK}=")
    # Not a digest of the text, which would let a password be guessed from a diff.
    same = old == text and read(_CA) == ca.strip()
    mark = old_mark if same and old_mark else os.urandom(6).hex()
    return {
        ENVIRONMENT: f"{text}{_MARK}={mark}\n" if text else None,
        _CA: ca or None,
        Path(_DROP_IN.format(unit.name)): _LOAD if text else None,
    }


def _check(unit: Unit, variables: Mapping[str, str], params: Mapping[str, Any], *, restart: bool, reload: bool) -> None:
    problem = reach.refusal(variables["HTTPS_PROXY"]) if variables else ""
    if problem:
        fix = "check gpu_proxy; if the runtime is to pull without it, set gpu_runtime_set_proxy: false"
        raise StopError(
            Finding("proxy-unusable", "the host cannot use the proxy", fix, [f"{variables['HTTPS_PROXY']}: {problem}"])
        )
    if params["allow_disruption"]:
        return
    if restart and unit.stops_containers:
        raise StopError(service.restart_stops_containers(unit.name, *params["gpu_pods"]))
    if reload and params["gpu_pods"]:
        summary = (
            "the runtime's proxy needs a `systemctl daemon-reload`, which can cut running containers off from "
            "their GPUs"
        )
        fix = "wait for these pods to end; or set gpu_runtime_set_proxy: false; or set gpu_allow_disruption: true"
        raise StopError(Finding("change-interrupts-work", summary, fix, [f"pod {pod}" for pod in params["gpu_pods"]]))
