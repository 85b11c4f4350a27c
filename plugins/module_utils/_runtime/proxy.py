"""A proxy for the runtime's own image pulls: an environment file that its systemd unit loads."""

from __future__ import annotations

import base64
import contextlib
import http.client
import os
import re
import socket
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Mapping
from urllib.parse import unquote, urlsplit

from .._command import execute
from .._entry import Call
from .._findings import INFO, WARNING, Finding, StopError, result
from .._host import platforms, systemd
from .._host.files import SETTINGS_FOLDER, read, replace_file
from .._proxy import Proxy
from .._redact import redact_text
from . import service

FOLDER = Path(SETTINGS_FOLDER)
ENVIRONMENT = FOLDER / "runtime.env"
_CA = FOLDER / "ca/proxy.crt"
_DROP_IN = "/etc/systemd/system/{}.d/zz-gpuops-bringup.conf"
# systemd shows `Environment=` to every user. It reads this file at each start, with no daemon-reload.
_LOAD = f"[Service]\nEnvironmentFile=-{ENVIRONMENT}\n"
_MARK = "GPUOPS_BRINGUP"  # Tells from outside whether the service has started on these files.
_UNITS = {"containerd": ("containerd",), "docker": ("docker", "snap.docker.dockerd"), "crio": ("crio", "cri-o")}
_PROBE_SECONDS = 5


@dataclass(frozen=True)
class _Service:
    """`prefix` is what a distribution wants before a variable that is meant for its containerd alone."""

    unit: str
    prefix: str
    environment: Mapping[str, str]
    loads_ours: bool
    stops_containers: bool


def run(call: Call) -> dict[str, Any]:
    params = call.params
    proxy = replace(Proxy.from_option(params["proxy"] and {**params["proxy"], "ca_file": None}), ca=params["ca"] or "")
    wanted = params["state"] == "present" and bool(proxy.http or proxy.ca)
    if not wanted and not FOLDER.exists():
        return result([], restarted=False)
    found = _find(params["runtime"] if wanted else _runtime_with_ours())
    findings = _theirs(found) if wanted and proxy.http else []
    variables = (
        {} if any(finding.severity == INFO for finding in findings) else proxy.environment(*params["also_direct"])
    )
    files = _files(found, variables if wanted else {}, proxy.ca if wanted else "")
    before = {path: path.read_text() if path.exists() else None for path in files}
    mark = re.search(f"{_MARK}=(.*)", files[ENVIRONMENT] or "")
    restart = found.environment.get(_MARK) != (mark and mark[1])
    if before == files and not restart:
        _tidy()
        return result(findings, restarted=False)
    reload = bool(files[ENVIRONMENT]) and not found.loads_ours
    _check(found, variables if wanted else {}, params, restart=restart, reload=reload)
    if not call.check_mode:
        _change(found, before, files, restart=restart, reload=reload or not (files[ENVIRONMENT] or params["gpu_pods"]))
    diffs = [
        {
            "before_header": str(path),
            "after_header": str(path),
            "before": redact_text(before[path] or ""),
            "after": redact_text(text or ""),
        }
        for path, text in files.items()
        if text != before[path]
    ]
    return result(findings, changed=True, restarted=restart, unit=found.unit, diff=diffs)


def _find(runtime: str) -> _Service:
    platform = platforms.detect(Path("/")) if runtime == "containerd" else platforms.STANDARD
    names = platform.units or _UNITS[runtime]
    for name in names:
        state = systemd.show(f"{name}.service", "Id", "MainPID", "KillMode", "DropInPaths")
        if state.get("MainPID", "0") == "0":
            continue
        try:
            entries = Path(f"/proc/{state['MainPID']}/environ").read_text(errors="replace").split("\0")
        except OSError as error:
            raise _failed(f"{name}.service", str(error)) from error
        stops = state["KillMode"] not in ("process", "none")
        if runtime == "docker":
            stops = execute("docker", "info", "--format={{.LiveRestoreEnabled}}").output.strip() != "true"
        elif runtime == "crio":  # Each of its containers has a systemd scope of its own.
            stops = False
        environment = {key: value for key, _, value in (entry.partition("=") for entry in entries)}
        return _Service(
            state["Id"],
            platform.variable_prefix,
            environment,
            _DROP_IN.format(state["Id"]) in state["DropInPaths"],
            stops,
        )
    raise StopError(
        Finding(
            "runtime-not-found",
            f"no service named {' or '.join(names)} is running",
            "start the node's runtime, then run again",
        )
    )


def _runtime_with_ours() -> str:
    """A distribution's unit counts as containerd's."""
    return next(
        (
            runtime
            for runtime, names in _UNITS.items()
            for name in names
            if os.path.exists(_DROP_IN.format(f"{name}.service"))
        ),
        "containerd",
    )


def _theirs(found: _Service) -> list[Finding]:
    """Once we have set a proxy, it is ours to keep up to date."""
    if "_PROXY=" in read(ENVIRONMENT) or (_MARK in found.environment and not ENVIRONMENT.exists()):
        return []
    names = [prefix + name for prefix in (found.prefix, "") for name in ("HTTPS_PROXY", "https_proxy")]
    url = next(filter(None, map(found.environment.get, names)), "")
    if "docker" in found.unit and re.search(r'"https-proxy"\s*:\s*"[^"]', read(Path("/etc/docker/daemon.json"))):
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
    problem = _refusal(url if "://" in url else f"http://{url}")
    if problem:
        summary = "the runtime's own proxy does not work, so gpu_proxy takes its place"
        return [
            Finding(
                "runtime-proxy-overridden",
                summary,
                "remove the old setting where it was written",
                [f"{found.unit}: {url}: {problem}"],
                severity=WARNING,
            )
        ]
    return [
        Finding(
            "runtime-proxy-kept",
            "the runtime's own proxy works, and is kept",
            "nothing to do",
            [f"{found.unit}: {url}"],
            severity=INFO,
        )
    ]


def _refusal(url: str) -> str:
    """A proxy works if it can be reached and takes the login. What it then allows is its own policy."""
    try:
        parts = urlsplit(url)
        address = (parts.hostname or "", parts.port or {"http": 80, "https": 443}.get(parts.scheme, 1080))
        if parts.scheme != "http":
            socket.create_connection(address, _PROBE_SECONDS).close()
            return ""
        login = base64.b64encode(f"{unquote(parts.username or '')}:{unquote(parts.password or '')}".encode()).decode()
        with contextlib.closing(http.client.HTTPConnection(*address, timeout=_PROBE_SECONDS)) as connection:
            connection.connect()
            with contextlib.suppress(socket.timeout):  # It is trying the registry, so it has taken the login.
                connection.request(
                    "CONNECT",
                    "nvcr.io:443",
                    headers={
                        "Host": "nvcr.io:443",
                        **({"Proxy-Authorization": f"Basic {login}"} if parts.username else {}),
                    },
                )
                if connection.getresponse().status in (401, 407):
                    return "it refuses the login" if parts.username else "it asks for a login"
    except (OSError, ValueError, http.client.HTTPException) as error:
        return str(error)
    return ""


def _files(found: _Service, variables: Mapping[str, str], ca: str) -> dict[Path, str | None]:
    """None for a file that must not be there."""
    if ca:  # Go programs read these folders besides the system's bundle, so the rest of the host is unaffected.
        usual = found.environment.get(f"{found.prefix}SSL_CERT_DIR", "/etc/ssl/certs:/etc/pki/tls/certs").split(":")
        variables = {**variables, "SSL_CERT_DIR": ":".join(dict.fromkeys([str(_CA.parent), *usual]))}
    text = "".join(f"{found.prefix}{name}={value}\n" for name, value in variables.items())
    old, _, old_mark = read(ENVIRONMENT).rpartition(f"{_MARK}=")
    # Not a digest of the text, which would let a password be guessed from a diff.
    same = old == text and read(_CA) == ca.strip()
    mark = old_mark if same and old_mark else os.urandom(6).hex()
    return {
        ENVIRONMENT: f"{text}{_MARK}={mark}\n" if text else None,
        _CA: ca or None,
        Path(_DROP_IN.format(found.unit)): _LOAD if text else None,
    }


def _check(
    found: _Service, variables: Mapping[str, str], params: Mapping[str, Any], *, restart: bool, reload: bool
) -> None:
    problem = _refusal(variables["HTTPS_PROXY"]) if variables else ""
    if problem:
        fix = "check gpu_proxy; if the runtime is to pull without it, set gpu_runtime_set_proxy: false"
        raise StopError(
            Finding("proxy-unusable", "the host cannot use the proxy", fix, [f"{variables['HTTPS_PROXY']}: {problem}"])
        )
    if params["allow_disruption"]:
        return
    if restart and found.stops_containers:
        raise StopError(service.restart_stops_containers(found.unit, *params["gpu_pods"]))
    if reload and params["gpu_pods"]:
        summary = (
            "the runtime's proxy needs a `systemctl daemon-reload`, which can cut running containers off from "
            "their GPUs"
        )
        fix = "wait for these pods to end; or set gpu_runtime_set_proxy: false; or set gpu_allow_disruption: true"
        raise StopError(Finding("change-interrupts-work", summary, fix, [f"pod {pod}" for pod in params["gpu_pods"]]))


def _change(
    found: _Service, before: Mapping[Path, str | None], files: Mapping[Path, str | None], *, restart: bool, reload: bool
) -> None:
    def put(texts: Mapping[Path, str | None]) -> str:
        try:
            for path, text in texts.items():
                if text is None:
                    path.unlink(missing_ok=True)
                else:
                    replace_file(path, text, 0o600 if path == ENVIRONMENT else 0o644)
        except OSError as error:
            return str(error)
        problem = execute("systemctl", "daemon-reload", seconds=60).error if reload else ""
        return problem or (service.restart(found.unit) if restart else "")

    problem = put(files)
    down = put(before) if problem else ""
    if down:
        raise StopError(
            Finding(
                "runtime-down",
                f"{found.unit} did not start with its old settings either",
                f"read `journalctl -u {found.unit}` on the host, now",
                [down],
            )
        )
    _tidy()
    if problem:
        raise _failed(found.unit, problem)


def _tidy() -> None:
    """The folder goes last: while it is there, a removal that was interrupted is taken up again."""
    for folder in (_CA.parent, FOLDER):
        with contextlib.suppress(OSError):
            folder.rmdir()


def _failed(unit: str, reason: str) -> StopError:
    fix = "clear the cause and run again (this needs become: true); its settings are as they were"
    return StopError(Finding("runtime-config-failed", f"could not set the proxy of {unit}", fix, [reason]))
