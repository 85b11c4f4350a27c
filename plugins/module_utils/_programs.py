"""Programs that compete with the operator's own, known by what runs, and what is to become of each."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any, Collection, Iterable, Mapping, Sequence

from ._findings import WARNING, Finding

PORT = 9400
DCGM, EXPORTER, PLUGIN, DISCOVERY, OTHER = (
    "dcgm-exporter",
    "GPU exporter",
    "device plugin",
    "GPU feature discovery",
    "program",
)
REMOVE, REPORT, BLOCK, IGNORE = "remove", "report", "block", "ignore"

# For a program's file name, or the last part of an image's name, where mirrors often add a prefix.
_NAMES = {
    DCGM: r"(.*[-_.])?dcgm[-_]exporter",
    DISCOVERY: r"(.*[-_.])?gpu-feature-discovery",
    PLUGIN: r".*nvidia[-_.]((k8s|gpu)-)?device-plugin|mps-control-daemon",
    EXPORTER: r".*(nvidia|nvml)[\w.-]*exporter",
}
_LAUNCHERS = re.compile(r"(ba|da)?sh|env|tini|dumb-init|.*\.sh|.*entrypoint.*")
_DCGM_SETTINGS = re.compile(r"DCGM_EXPORTER_(LISTEN|KUBERNETES|COLLECTORS|INTERVAL)")


@dataclass(frozen=True)
class Policy:
    """Which of the operator's own programs will run, and the names that the user wants kept."""

    exporter: bool = True
    host_network: bool = False
    device_plugin: bool = False
    feature_discovery: bool = False
    keep: Sequence[str] = ()

    @classmethod
    def from_values(cls, values: Mapping[str, Any], keep: Sequence[str]) -> Policy:
        exporter, plugin, discovery = (values.get(key) or {} for key in ("dcgmExporter", "devicePlugin", "gfd"))
        on = (bool(section.get("enabled", True)) for section in (exporter, plugin, discovery))
        return cls(next(on), bool(exporter.get("hostNetwork")), next(on), next(on), keep)

    def fate(self, program: str, names: Collection[str], *, holds_port: bool) -> str:
        clashes = holds_port and self.exporter and self.host_network
        replaced = {
            DCGM: self.exporter,
            PLUGIN: self.device_plugin,
            DISCOVERY: self.feature_discovery,
            EXPORTER: clashes,
        }
        if replaced.get(program) and not set(names).intersection(self.keep):
            return REMOVE
        if clashes:
            return BLOCK
        return REPORT if replaced.get(program) or program == EXPORTER else IGNORE


def short_name(image: str) -> str:
    """Without its registry, folder and tag."""
    return image.partition("@")[0].rpartition("/")[2].partition(":")[0]


def classify(image: str = "", command: Sequence[str] = (), variables: Iterable[str] = (), hints: str = "") -> str:
    """The command counts first, since one image can hold several programs. `hints` is more text about the pod."""
    name = short_name(image)
    words = " ".join(command).replace(";", " ").split()
    started = [
        word.rpartition("/")[2]
        for before, word in zip(("exec", *words), words)
        if before in ("exec", "-c", "-ec", "&&")
    ]
    runs_another = bool(started) and not _LAUNCHERS.fullmatch(started[0])
    if name == "k8s-device-plugin" and "nvidia" in (image + hints).lower():  # AMD's has the same name.
        name = "nvidia-device-plugin"
    for candidate in started if runs_another else (*started, name):
        for program, pattern in _NAMES.items():
            if re.fullmatch(pattern, candidate):
                return program
    return DCGM if not runs_another and any(map(_DCGM_SETTINGS.fullmatch, variables)) else OTHER


def in_pod(spec: Mapping[str, Any]) -> list[str]:
    """The program of each container."""
    hints = str(spec.get("tolerations"))
    return [
        classify(
            container.get("image", ""),
            container["command"] + container.get("args", []) if container.get("command") else (),
            (item["name"] for item in container.get("env") or ()),
            hints + str(container.get("env")),
        )
        for container in spec["containers"]
    ]


def of_pod(spec: Mapping[str, Any]) -> str:
    return next((program for program in in_pod(spec) if program != OTHER), OTHER)


def left_alone(fate: str, program: str, title: str) -> Finding:
    """For the fates REPORT and BLOCK."""
    if fate == BLOCK:
        summary = f"{title} holds port {PORT}, which the operator's exporter needs on the host's network"
        return Finding("port-taken", summary, "move it to another port, or set dcgmExporter.hostNetwork: false")
    summary = f"the {program} in {title} stays, beside the operator's"
    return Finding("exporter-kept", summary, "remove it when you no longer need it", severity=WARNING)


def came_back(title: str) -> Finding:
    return Finding(
        "exporter-came-back", f"{title} is back after its removal", "find what installs it, and remove it there"
    )
