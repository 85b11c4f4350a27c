"""Save, then stop, what competes with the operator on a host."""

from __future__ import annotations

import json
import os
import shlex
import shutil
from pathlib import Path
from typing import Any, Callable

from .._entry import Call
from .._findings import INFO, Finding, StopError, result, stop_on_errors
from .._model.exporter import CONTAINER, SAVED_FOLDER, STATIC_POD, UNIT, Exporter, family
from .._programs import DCGM, came_back
from . import docker, exporters, kubelet, platforms, systemd
from .files import replace_file

SAVED = Path(SAVED_FOLDER)
_MANIFEST = "manifest"


def run(call: Call) -> dict[str, Any]:
    names, root = call.params["names"], Path("/")
    platform = platforms.detect(root)

    def find() -> list[Exporter]:
        found = exporters.find(root, kubelet.observe(root, platform).static_pods)
        chosen = _certain(found) if names is None else [item for item in found if item.name in names]
        chosen = [item for item in chosen if item.kind in _REMOVERS]
        files = [path for path in call.params["manifests"] if path in exporters.manifests(root, platform)]
        return chosen + [Exporter(Path(path).name, _MANIFEST, DCGM, path) for path in files]

    found = find()
    if call.params["expect_gone"]:
        return result([came_back(item.title) for item in found])
    stop_on_errors(_not_alone(item) for item in found if item.others)  # It may have changed since the plan.
    findings = []
    if found and not call.check_mode:
        for item in found:
            try:
                SAVED.mkdir(mode=0o700, parents=True, exist_ok=True)
                findings += _REMOVERS[item.kind](item)
            except (OSError, docker.DockerError) as error:
                findings.append(_not_removed(item, str(error)))
            except StopError as error:
                findings += error.findings
        findings += [
            _not_removed(item, "it is still there")
            for item in find()
            if all(finding.severity == INFO for finding in findings)
        ]
    diff = {"before": "".join(f"{item.title}\n" for item in found), "after": ""}
    return result(findings, changed=bool(found), removed=[item.name for item in found], diff=diff)


def _certain(found: list[Exporter]) -> list[Exporter]:
    """Those that are dcgm-exporter and nothing else."""
    return [
        item
        for item in found
        if item.program == DCGM and not any(member.others or member.doubts for member in family(item, found))
    ]


def _not_alone(item: Exporter) -> Finding:
    summary = f"stopping {item.title} would stop more than the {item.program}"
    return Finding("exporter-not-alone", summary, "separate them, or stop it by hand", item.others)


def _unit(item: Exporter) -> list[Finding]:
    saved = shutil.copy2(str(item.path), _free(item.name))
    # No daemon-reload: with systemd cgroups it can cut running containers off from their GPUs.
    error = systemd.control("stop", item.name).error or systemd.control("disable", item.name, "--no-reload").error
    if error:
        raise StopError(_not_removed(item, error))
    return [_removed(item, "stopped and disabled", str(item.undo), saved)]


def _container(item: Exporter) -> list[Finding]:
    """It is kept, stopped. One that Docker deletes as it stops can be made again from its saved settings."""
    if not any(f"/{item.name}" in other["Names"] for other in docker.call("GET", "/containers/json")):
        return []  # Its unit has stopped it.
    found, name, saved = (
        docker.call("GET", f"/containers/{item.name}/json"),
        shlex.quote(item.name),
        _free(f"{item.name}.json"),
    )
    replace_file(saved, json.dumps({**found["Config"], "HostConfig": found["HostConfig"]}), 0o600)
    policy = found["HostConfig"]["RestartPolicy"]
    if found["HostConfig"]["AutoRemove"]:
        url = shlex.quote(f"http://docker/containers/create?name={item.name}")
        restore = (
            f"curl --unix-socket {docker.SOCKET} -H Content-Type:application/json -d @{shlex.quote(str(saved))} {url}"
        )
    else:
        docker.call("POST", f"/containers/{item.name}/update", {"RestartPolicy": {"Name": "no"}})
        tries = f":{policy['MaximumRetryCount']}" if policy["MaximumRetryCount"] else ""
        restore = f"docker update --restart={policy['Name'] or 'no'}{tries} {name}"
    docker.call("POST", f"/containers/{item.name}/stop", seconds=60)
    action = f"take it out of {item.path} too, or Compose will start it again; stopped" if item.path else "stopped"
    return [_removed(item, action, f"{restore} && docker start {name}", saved)]


def _file(item: Exporter) -> list[Finding]:
    saved = shutil.move(str(item.path), _free(item.name))
    return [_removed(item, "moved away", shlex.join(["mv", str(saved), str(item.path)]), saved)]


def _free(name: str) -> Path:
    """An earlier copy is never overwritten."""
    candidates = (SAVED / (f"{name}.{number}" if number else name) for number in range(1000))
    return next(path for path in candidates if not os.path.lexists(path))


def _removed(item: Exporter, action: str, restore: str, saved: object) -> Finding:
    code = "exporter-removed" if "exporter" in item.program else "conflict-removed"
    return Finding(
        code,
        f"{action} {item.title}",
        f"to bring it back, on the host: {restore}",
        [f"saved as {saved}"],
        severity=INFO,
    )


def _not_removed(item: Exporter, reason: str) -> Finding:
    return Finding(
        "exporter-not-removed",
        f"could not remove {item.title}",
        "run with become: true, or remove it by hand",
        [reason],
    )


_REMOVERS: dict[str, Callable[[Exporter], list[Finding]]] = {
    UNIT: _unit,
    CONTAINER: _container,
    STATIC_POD: _file,
    _MANIFEST: _file,
}
