"""How to keep our change where another tool writes the runtime's config."""

from __future__ import annotations

from .._findings import WARNING, Finding

_SETTINGS = {
    ("Kubespray", "containerd"): (
        "containerd_additional_runtimes: [{{name: nvidia, type: io.containerd.runc.v2, engine: '', root: '', "
        "options: {{BinaryName: {binary}}}}}], with the options of your containerd_runc_runtime; and "
        "containerd_default_runtime: nvidia, if that is the default now"
    ),
    (
        "Kubespray",
        "docker",
    ): "docker_options: --add-runtime nvidia={binary} --default-runtime nvidia, and then undo our change",
    ("kOps", "containerd"): "containerd.nvidiaGPU.enabled: true, in the cluster's spec",
}


def overwritten(tool: str, runtime: str, path: str | None, binary: str) -> Finding:
    setting = _SETTINGS.get((tool, runtime), "the handler nvidia, with the program {binary}, in its template")
    summary = f"{tool} writes {path}, and its next run will drop the NVIDIA runtime"
    return Finding(
        "runtime-config-managed", summary, f"to keep it, give {tool} {setting.format(binary=binary)}", severity=WARNING
    )
