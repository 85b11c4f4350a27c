"""One call of `container_toolkit_config` on the host."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from .._entry import Call
from .._findings import Finding, StopError, result
from .._host import kubelet, platforms
from . import config_file, crio, daemon_json, rancher, view
from .advice import overwritten


def run(call: Call) -> dict[str, Any]:
    params, root = call.params, Path("/")
    present, platform = params["state"] == "present", platforms.detect(root)
    if present and not os.access(params["runtime_binary"], os.X_OK):
        fix = "install the NVIDIA Container Toolkit on the host, or set runtime_binary"
        raise StopError(Finding("toolkit-missing", f"{params['runtime_binary']} is not there", fix))
    runtime = params["runtime"] or kubelet.observe(root, platform).runtime
    if runtime == kubelet.CRIO:
        return crio.run(call)
    if (
        runtime == kubelet.CONTAINERD
        and platform.generates_config
        and params["config_path"] in (None, platform.config_path)
    ):
        if platform.manifests:
            return rancher.run(call, platform)
        if not present:
            return result([], restarted=False)
        summary = f"{platform.name} generates {platform.config_path}, so an edit would be lost"
        raise StopError(
            Finding("runtime-config-generated", summary, "let the operator's toolkit do it: toolkit.enabled: true")
        )
    outcome = daemon_json.run(call) if runtime == kubelet.DOCKER else config_file.run(call)
    tool = view.manager(root, outcome["path"]) if present and outcome["changed"] and "path" in outcome else None
    if tool:
        outcome["findings"].append(overwritten(tool, runtime, outcome["path"], params["runtime_binary"]).as_dict())
    return outcome
