"""What a machine's runtime needs: from us where the host owns the toolkit, or else from the operator's."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Iterator

from .._cluster import nodes
from .._findings import ERROR, INFO, WARNING, Finding
from .._host.kubelet import CONTAINERD
from .._host.platforms import STANDARD
from .._release.operands import TOOLKIT
from .._runtime.advice import overwritten
from .._runtime.containerd import HANDLER, cgroups_differ
from .._values.plugin import version_of
from .._values.tree import Values, env_of, get
from .machine import Machine

IN_VALUES = "in gpu_operator_values"
_OPERATORS_BINARY = "/usr/local/nvidia/toolkit/nvidia-container-runtime"
_WRITES_DROP_IN, _TYPES_HANDLERS = (1, 18, 0), (1, 20, 0)  # Versions of the toolkit.
_FIRST_STRICT_VERSION = 4  # containerd 2.3 refuses an import of a later version than the main file.


@dataclass(frozen=True)
class RuntimeStep:
    """The options for `container_toolkit_config`. Without `pending`, it will find nothing to change."""

    runtime: str
    runtime_binary: str
    set_as_default: bool
    pending: bool


def step(machine: Machine, values: Values) -> RuntimeStep | None:
    """None where the operator's toolkit configures the runtime, or nobody can."""
    runtime, binary = machine.facts.runtime, machine.facts.toolkit.runtime_binary
    if TOOLKIT.enabled(values) or not binary or not machine.can_be_configured:
        return None
    # A sandboxing default, such as Kata or gVisor, is kept: GPU pods then name the runtime class.
    sandboxed = any(
        word in runtime.handlers.get(runtime.default or "", "") for word in ("io.containerd.", "kata", "runsc")
    )
    as_default = not get(values, "cdi.enabled") and not sandboxed
    wrong = (
        HANDLER not in runtime.handlers
        if machine.platform.generates_config
        else runtime.handlers.get(HANDLER) != binary or cgroups_differ(runtime)
    )
    wrong = wrong or runtime.restart_owed
    return RuntimeStep(machine.runtime, binary, as_default, wrong or (as_default and runtime.default != HANDLER))


def findings(machine: Machine, values: Values, *, toolkit_starts: bool = True) -> Iterator[Finding]:
    facts, ours = machine.facts, step(machine, values)
    if TOOLKIT.enabled(values):
        yield from (
            _for_the_operators_toolkit(
                machine, values, ERROR if toolkit_starts or not nodes.allocatable(machine.node) else WARNING
            )
            if machine.runtime == CONTAINERD and not get(values, "cdi.nriPluginEnabled")
            else ()
        )
    elif not machine.seen:
        return
    elif not machine.has_toolkit:
        fix = f"install the NVIDIA Container Toolkit on the host, or set toolkit.enabled: true {IN_VALUES}"
        yield Finding(
            "toolkit-missing", "the host has no container toolkit, and the operator is set to bring none", fix
        )
    elif not ours and HANDLER not in facts.runtime.handlers:
        fix = f"add it in {facts.platform}'s own way, or set toolkit.enabled: true {IN_VALUES}"
        yield Finding(
            "runtime-not-configured",
            "the container runtime has no nvidia handler",
            fix,
            [f"{facts.runtime.config_path}, which {facts.platform} generates"],
        )
    if (
        get(values, "cdi.enabled")
        and not machine.gets_cdi(from_operator=TOOLKIT.enabled(values))
        and not nodes.allocatable(machine.node)
    ):
        fix = f"use containerd 1.7 or later with enable_cdi = true, or set cdi.enabled: false {IN_VALUES}"
        yield Finding(
            "runtime-no-cdi",
            "GPUs are handed out through CDI, which this runtime has off",
            fix,
            [machine.kubelet_runtime],
        )
    yield from _hazards(machine, values, ours)


def _hazards(machine: Machine, values: Values, ours: RuntimeStep | None) -> Iterator[Finding]:
    runtime = machine.facts.runtime
    if runtime.managed_by and (ours.pending if ours else HANDLER not in runtime.handlers):
        yield overwritten(
            runtime.managed_by, machine.runtime, runtime.config_path, ours.runtime_binary if ours else _OPERATORS_BINARY
        )
    if runtime.unread_files:
        fix = "delete it; this run adds the handler where containerd reads it"
        yield Finding(
            "runtime-dropin-not-imported",
            "containerd does not import an NVIDIA drop-in",
            fix,
            runtime.unread_files,
            severity=WARNING,
        )
    if cgroups_differ(runtime):
        fix = (
            "nothing to do: this run corrects it"
            if ours and ours.pending
            else f"give it the same SystemdCgroup in {runtime.config_path}"
        )
        yield Finding(
            "runtime-cgroup-mismatch", "the nvidia handler has another cgroup driver than runc", fix, severity=WARNING
        )
    elif (
        runtime.kubelet_cgroup_driver == "systemd"
        and (runtime.version or "").startswith("1.")
        and runtime.name == CONTAINERD
        and runtime.handlers
        and not runtime.systemd_cgroup
    ):
        fix = f"set SystemdCgroup = true for each handler in {runtime.config_path}, on a drained node"
        yield Finding(
            "runtime-cgroup-mismatch", "the kubelet uses systemd cgroups, and no handler does", fix, severity=WARNING
        )
    if runtime.full_template:
        fix = 'start it with {{ template "base" . }}, and keep only your additions'
        yield Finding(
            "runtime-template-replaced",
            f"a template replaces all of {machine.facts.platform}'s own",
            fix,
            [runtime.full_template],
            severity=WARNING,
        )
    if runtime.systemd_cgroup and not get(values, "cdi.enabled"):
        summary = (
            "with systemd cgroups and no CDI, `systemctl daemon-reload` can cut running containers off from their GPUs"
        )
        yield Finding(
            "runtime-loses-gpus-on-reload",
            summary,
            "use CDI where the runtime has it, or reload only on a drained node",
            severity=INFO,
        )


def _for_the_operators_toolkit(machine: Machine, values: Values, severity: str) -> Iterator[Finding]:
    """`severity` is for what breaks the toolkit's next start. A node that serves GPUs goes on until then."""
    runtime, env = machine.facts.runtime, env_of(values, "toolkit")
    given = str(env.get("CONTAINERD_SOCKET", STANDARD.socket))
    if given.replace("/var/run/", "/run/") != machine.socket and (machine.seen or machine.platform is not STANDARD):
        fix = f"set CONTAINERD_SOCKET to {machine.socket} in toolkit.env; it holds for every node"
        yield Finding(
            "runtime-wrong-socket",
            "the operator's toolkit looks for containerd in the wrong place",
            fix,
            [f"CONTAINERD_SOCKET is {given}"],
        )
    if str(env.get("CONTAINERD_CONFIG")).endswith(".tmpl"):
        summary = "the operator's toolkit is pointed at a Go template, which it would fail on or replace"
        yield Finding(
            "runtime-config-is-template",
            summary,
            "take CONTAINERD_CONFIG out of toolkit.env",
            [f"CONTAINERD_CONFIG is {env['CONTAINERD_CONFIG']}"],
            severity=severity,
        )
    if runtime.odd_case:
        summary = (
            "the toolkit would copy a binaryName in the wrong letter case, and the nvidia handler would run plain runc"
        )
        yield Finding(
            "runtime-option-case",
            summary,
            f"write it as BinaryName in {runtime.config_path}",
            [f"handler {name}" for name in runtime.odd_case],
            severity=severity,
        )
    yield from _drop_in(machine, values, severity)


def _drop_in(machine: Machine, values: Values, severity: str) -> Iterator[Finding]:
    """The toolkit gives its drop-in the version of the config that it reads: containerd's dump, or else the file."""
    runtime, toolkit = machine.facts.runtime, version_of(values, "toolkit") or _TYPES_HANDLERS
    newest = runtime.newest_config_version or 0
    seen = [f"{runtime.config_path} is version {runtime.config_version}"]
    if not str(env_of(values, "toolkit").get("RUNTIME_CONFIG_SOURCE")).startswith("file"):
        if machine.has_older_config and toolkit >= _WRITES_DROP_IN:
            harm = "not start with it" if newest >= _FIRST_STRICT_VERSION else "lose its mirrors and other settings"
            summary = f"the toolkit would write a drop-in of config version {newest}, and containerd would {harm}"
            fix = (
                f"set RUNTIME_CONFIG_SOURCE to file in toolkit.env, or migrate {runtime.config_path} with "
                "`containerd config migrate`"
            )
            yield Finding("runtime-dropin-too-new", summary, fix, seen, severity=severity)
    elif runtime.untyped_handlers and _WRITES_DROP_IN <= toolkit < _TYPES_HANDLERS and machine.platform is STANDARD:
        summary = "the toolkit would copy a handler with no runtime_type, and no GPU pod would start"
        fix = (
            f'add runtime_type = "io.containerd.runc.v2" to the handler in {runtime.config_path}, or use chart v26.7.0'
        )
        yield Finding("runtime-type-missing", summary, fix, seen, severity=severity)
