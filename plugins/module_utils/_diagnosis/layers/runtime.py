"""The container runtime, and the toolkit that configures it."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator

from ..._cluster.objects import Obj, name_of, search
from ..._findings import Finding
from ..signature import ANY, CUDA, PLUGIN, TOOLKIT, Signature
from ..snapshot import Snapshot

NOT_INJECTING = "the NVIDIA runtime is not injecting the driver into containers"
_CHECK_HANDLER = (
    "check that the runtime's nvidia handler runs nvidia-container-runtime; `ansible-playbook "
    "gpuops.bringup.site --limit` on the node sets that"
)
_RESTART_TOOLKIT = (
    "delete the node's toolkit pod, or run `nvidia-ctk cdi generate` on the host, so that the CDI spec is written anew"
)

SIGNATURES = (
    Signature(
        "runtime-wrong-socket",
        TOOLKIT,
        "unable to dial.{0,200}no such file or directory",
        "unable to dial: dial unix /runtime/sock-dir/containerd.sock: connect: no such file or directory",
        "the operator's toolkit looks for containerd in the wrong place",
        "set CONTAINERD_SOCKET in toolkit.env to the socket that the kubelet uses",
        failures=2,
    ),
    Signature(
        "runtime-config-is-template",
        TOOLKIT,
        r"keys cannot contain \{ character",
        "unable to load config: (1, 1): parsing error: keys cannot contain { character",
        "the operator's toolkit is pointed at a Go template",
        "take CONTAINERD_CONFIG out of toolkit.env",
    ),
    Signature(
        "runtime-dropin-too-new",
        ANY,
        r"drop-in config version \d{1,3} higher than root config version",
        "drop-in config version 4 higher than root config version 2",
        "containerd refuses the toolkit's drop-in",
        "remove conf.d/99-nvidia.toml on the host, and migrate the main config or set RUNTIME_CONFIG_SOURCE "
        "to file in toolkit.env",
    ),
    Signature(
        "runtime-not-configured",
        ANY,
        "container.Runtime.Name must be set",
        "container.Runtime.Name must be set: invalid argument",
        "the nvidia handler has no runtime_type",
        "declare runc with its runtime_type in containerd's main config, so that the toolkit copies it",
    ),
    Signature(
        "runtime-cdi-unresolvable",
        ANY,
        "unresolvable CDI devices",
        "failed to inject CDI devices: unresolvable CDI devices",
        "no CDI spec has the device that the container was given",
        _RESTART_TOOLKIT,
        failures=3,
    ),
    Signature(
        "runtime-cdi-stale",
        ANY,
        r"(nvidia-persistenced/socket|lib(cuda|nvidia)[\w-]{0,30}\.so\.\d{3}).{0,200}no such file or directory",
        "nvidia-persistenced/socket: no such file or directory",
        "the CDI spec names files that are gone, as after a driver upgrade",
        f"{_RESTART_TOOLKIT}; if `nvidia-smi` fails on the host, reboot it",
        failures=3,
    ),
    Signature(
        "runtime-stale-driver-root",
        ANY,
        r"nvidia-container-cli(\.real)?: initialization error: load library failed",
        "nvidia-container-cli.real: initialization error: load library failed: libnvidia-ml.so.1",
        "the toolkit looks for the driver where there is none",
        "correct `root` in the toolkit's config.toml: / for a host driver, /run/nvidia/driver for the operator's",
        failures=3,
    ),
    Signature(
        "runtime-loses-gpus-on-reload",
        ANY,
        "(Failed to initialize NVML|error calling nvml.Init): Unknown Error",
        "Failed to initialize NVML: Unknown Error",
        "the container was cut off from its GPUs, as `systemctl daemon-reload` does without CDI",
        "recreate the pod, or the device plugin's if the kubelet turned this one away; to prevent it, use CDI",
        failures=3,
        lingers=True,
    ),
    Signature(
        "runtime-not-injecting",
        "toolkit-validation",
        "nvidia-smi.{0,10}(executable file not found|No such file)",
        '"nvidia-smi": executable file not found in $PATH',
        NOT_INJECTING,
        _CHECK_HANDLER,
        failures=2,
    ),
    Signature(
        "runtime-not-injecting",
        PLUGIN,
        "could not load NVML library|Incompatible (strategy|platform) detected|ERROR_LIBRARY_NOT_FOUND",
        "could not load NVML library",
        NOT_INJECTING,
        "make nvidia the default runtime (container_toolkit_config with set_as_default), or give the plugin "
        "runtimeClassName: nvidia; then delete its pod",
        lingers=True,
    ),
    Signature(
        "runtime-not-injecting",
        CUDA,
        r"driver version is insufficient|no CUDA-capable device|nvidia-smi\W{1,5}(command |executable file )?not "
        r"found|Found no NVIDIA driver|libcuda\.so\.1: cannot open",
        "CUDA driver version is insufficient for CUDA runtime version",
        "the container was given a GPU, but sees no usable driver or device",
        f"{_CHECK_HANDLER}; with cdi.enabled, the runtime must have CDI on; the driver must suit the image's CUDA",
        failures=2,
    ),
)


def on_node(snapshot: Snapshot, node: Obj) -> Iterator[Finding]:
    facts = snapshot.hosts.get(name_of(node))
    if facts and facts.runtime.error:
        said = facts.runtime.error.splitlines()[-1]
        known = next((item for item in SIGNATURES if item.line_in("containerd", said)), None)
        fix = "correct the file: the runtime will not start with it"
        yield (
            known.finding(said)
            if known
            else Finding("runtime-config-invalid", f"the runtime cannot read {facts.runtime.config_path}", fix, [said])
        )


def explained(snapshot: Snapshot, node: Obj, cause: Finding) -> Finding:
    """Add what the host and the ClusterPolicy show about a runtime that does not inject."""
    if not cause.code.startswith("runtime-not-"):
        return cause
    facts, seen = snapshot.hosts.get(name_of(node)), []
    if facts and facts.runtime.handlers:
        view, program = facts.runtime, facts.runtime.handlers.get("nvidia")
        state = "there is no handler nvidia" if program is None else f"the handler nvidia runs {program}"
        seen.append(f"{view.config_path}: {state}, and the default is {view.default}")
    told, runs = (
        search("spec.operator.defaultRuntime", snapshot.policy),
        search("status.nodeInfo.containerRuntimeVersion", node) or "",
    )
    if snapshot.is_before_1_9 and told and not runs.startswith(told):
        seen.append(f"operator v1.8 configures {told} (operator.defaultRuntime), and the kubelet uses {runs}")
        cause = replace(cause, fix="install a current operator, by the steps under operator-too-old")
    return replace(cause, evidence=[*cause.evidence, *seen])
