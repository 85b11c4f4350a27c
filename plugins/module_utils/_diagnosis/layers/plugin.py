"""The device plugin: the operator's, or a standalone one."""

from __future__ import annotations

from typing import Iterator

from ..._cluster.objects import Obj, full_name, name_of
from ..._findings import WARNING, Finding
from ..signature import ANY, PLUGIN, Signature
from ..snapshot import Snapshot

SIGNATURES = (
    Signature(
        "plugin-config-invalid",
        PLUGIN,
        "unable to load config|unable to validate flags",
        "unable to load config: number of replicas must be >= 2",
        "the device plugin refuses its config",
        "correct devicePlugin.config; for no sharing, drop the sharing block",
    ),
    Signature(
        "plugin-config-invalid",
        "config-manager(-init)?",
        "specified config .{0,253} does not exist",
        "specified config any does not exist",
        "the device plugin's config has no entry of that name",
        "correct devicePlugin.config.default, or the node's label nvidia.com/device-plugin.config",
    ),
    Signature(
        "plugin-too-old",
        PLUGIN,
        "(?<!Ignoring )error getting device memory: Not Supported",
        "error getting device memory: Not Supported",
        "the device plugin is too old for a GPU with unified memory",
        "use chart v25.10.0 or later, or device plugin v0.17.4",
    ),
    Signature(
        "mig-config-failed",
        PLUGIN,
        "(?i)invalid MIG configuration|more than one MIG device type present",
        "invalid MIG configuration",
        "the node's MIG devices do not suit mig.strategy",
        "set mig.strategy: mixed, or give every GPU of the node the same profile",
    ),
    Signature(
        "inotify-exhausted",
        ANY,
        "failed to create FS watcher.{0,100}too many open files",
        "failed to create FS watcher: too many open files",
        "the node has run out of inotify instances",
        "raise fs.inotify.max_user_instances on the host",
        failures=2,
    ),
)


def on_node(snapshot: Snapshot, node: Obj) -> Iterator[Finding]:
    plugins = snapshot.plugins_on(name_of(node))
    if len(plugins) > 1:
        fix = (
            "remove the standalone one, as the role gpu_conflicts does; if the GPUs then vanish, delete the other's pod"
        )
        yield Finding(
            "plugin-duplicate",
            "two device plugins run on the node",
            fix,
            [f"pod {full_name(pod)}" for pod in plugins],
            severity=WARNING,
        )
