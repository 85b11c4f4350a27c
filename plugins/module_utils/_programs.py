"""Know the programs that compete with the operator's own by what runs, and say how certain that is."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Any, Collection, Iterable, Mapping, Sequence

from ._findings import Finding
from ._model.shell import Command, commands

PORT = 9400
DCGM, EXPORTER, PLUGIN, DISCOVERY, OTHER = (
    "dcgm-exporter",
    "GPU exporter",
    "device plugin",
    "GPU feature discovery",
    "program",
)
# Nothing is one of these programs without one of these words, so the scripts of other pods need not be parsed.
TELLTALE = re.compile("exporter|device-plugin|gpu-feature|mps-control", re.IGNORECASE)

# For a program's file name, or the last part of an image's name. Mirrors and vendors add these prefixes.
_PREFIXES = r"((mirror|mirrored|nvcr|io|nvidia|k8s|gke|dcgm)[-_.])*"
_NAMES = {
    DCGM: r"dcgm[-_]exporter(-entrypoint\.sh)?",
    DISCOVERY: r"gpu-feature-discovery",
    PLUGIN: r"nvidia[-_.]((k8s|gpu)-)?device-plugin|mps-control-daemon",
    EXPORTER: r"(nvidia|nvml)([-_](gpu|smi|prometheus))*[-_]exporter",
}
_SIMILAR_NAMES = {
    DCGM: r".*[-_.]dcgm[-_]exporter",
    DISCOVERY: r".*[-_.]gpu-feature-discovery",
    PLUGIN: r".*nvidia[-_.]((k8s|gpu)-)?device-plugin",
    EXPORTER: r".*(nvidia|nvml)[\w.-]*exporter",
}
_DCGM_SETTINGS = re.compile(r"DCGM_EXPORTER_(LISTEN|KUBERNETES|COLLECTORS|INTERVAL)")
_PLUGIN_SETTINGS = {"FAIL_ON_INIT_ERROR", "PASS_DEVICE_SPECS", "DEVICE_LIST_STRATEGY", "MIG_STRATEGY", "MPS_ROOT"}
_LAUNCHERS = re.compile(r"(ba|da|a|z)?sh|env|tini|dumb-init|.*\.sh|.*entrypoint.*")
_OLD_ENTRYPOINT = "/usr/local/dcgm/docker-entrypoint.sh"  # Of dcgm-exporter 2.0.
# These serve the program, and have no purpose without it.
_HELPERS = ("nv-hostengine", "config-manager")
_HELPER_IMAGES = re.compile(r"(.*/)?(dcgm|kube-rbac-proxy|proxyv2|linkerd[/-]proxy(-init)?)([:@][^/]*)?")
# What a script does on its way to the program. A long sleep is not among them: it keeps a pod for people to work in.
_PREPARATION = re.compile(
    r"(set|export|unset|cd|echo|printf|test|\[\[?|true|:|trap|ulimit|umask|exit|wait|tee|hostname|mkdir|ldconfig)( .*)?"
    r"|sleep \d{1,3}s?|nvidia-smi( -L)?( >.*)?",
    re.DOTALL,
)
_AFTERMATH = ("exit", "wait", "tee")
IN_BACKGROUND = "another command, in the background"


@dataclass(frozen=True)
class Recognition:
    """`doubts` say why it may not be that program. `others` are what else it runs. Either forbids a removal."""

    program: str = OTHER
    doubts: Sequence[str] = ()
    others: Sequence[str] = ()

    @property
    def certain(self) -> str | None:
        """The program, if it is that and nothing else."""
        return None if self.doubts or self.others or self.program == OTHER else self.program


def short_name(image: str) -> str:
    """Without its registry, folder and tag."""
    return image.partition("@")[0].rpartition("/")[2].partition(":")[0]


def by_name(name: str) -> Recognition:
    """From the name of a file, an image or a chart."""
    for program, pattern in _NAMES.items():
        if re.fullmatch(f"{_PREFIXES}({pattern})", name):
            return Recognition(program)
    program = next((program for program, pattern in _SIMILAR_NAMES.items() if re.fullmatch(pattern, name)), OTHER)
    return Recognition(program, [] if program == OTHER else [f"only the name {name} suggests it"])


def recognise(
    image: str = "",
    command: Sequence[str] = (),
    arguments: Sequence[str] = (),
    variables: Collection[str] = (),
    hints: str = "",
) -> Recognition:
    """The command counts first, since one image can hold several programs. With none, the image's own runs.

    `variables` are the names in its environment. `hints` is more text about it, such as the container's name.
    """
    if not TELLTALE.search(" ".join((image, *command, *arguments, *variables))):
        return Recognition()
    # An image's entrypoint takes flags. Any other first argument may be a command for it to run.
    line = [*command, *arguments] if command or not "".join(arguments[:1]).startswith("-") else []
    found = _by_commands(commands(line))
    if found.program != OTHER or (command and not _LAUNCHERS.fullmatch(command[0].rpartition("/")[2])):
        return found
    found = _by_image(image, variables, hints)
    if found.program != OTHER and line and line[0] != _OLD_ENTRYPOINT:
        return replace(found, doubts=["it has that program's image, but a command that does not plainly start it"])
    if found.program == OTHER and any(map(_DCGM_SETTINGS.fullmatch, variables)):
        return Recognition(DCGM, ["only a variable in its environment suggests it"])
    return found


def other_work(started: Iterable[Command]) -> list[str]:
    """Those of the commands that do more than prepare for a program. Arguments may be secret, so they are not shown."""
    return [
        IN_BACKGROUND if command.in_background else f"the command {command.name}"
        for command in started
        if command.name not in _HELPERS
        and (command.in_background or not _PREPARATION.fullmatch(" ".join([command.name, *command.words[1:]])))
    ]


def is_helper(image: str, command: Sequence[str]) -> bool:
    """Does this container, beside the program's own, only serve it?"""
    if _HELPER_IMAGES.fullmatch(image) and not (command and short_name(image) == "dcgm"):
        return True
    started = commands(command)
    return any(item.name in _HELPERS for item in started) and not other_work(started)


def in_pod(spec: Mapping[str, Any]) -> tuple[Recognition, list[str]]:
    """The pod's program, and its containers that have another purpose."""
    found = [(container, _in_container(container)) for container in spec["containers"]]
    known = [item for _, item in found if item.program != OTHER]
    if not known:
        return Recognition(), []
    main = min(known, key=lambda item: bool(item.doubts))
    others, strangers = list(main.others), []
    for container in spec.get("initContainers") or ():
        if container.get("restartPolicy") == "Always":
            found.append((container, _in_container(container)))
        elif not _only_prepares(container, main.program):
            others.append(f"the init container {container['name']}")
    for container, item in found:
        is_own = item is main or item.certain == main.program
        if not is_own and not is_helper(container["image"], _command_line(container)):
            strangers.append(f"container image {container['image']}")
    return replace(main, others=others), strangers


def of_pod(spec: Mapping[str, Any]) -> str:
    """The program that the pod seems to run."""
    return in_pod(spec)[0].program


def came_back(title: str) -> Finding:
    return Finding(
        "exporter-came-back", f"{title} is back after its removal", "find what installs it, and remove it there"
    )


def _by_commands(started: Sequence[Command]) -> Recognition:
    named = [(index, by_name(command.name)) for index, command in enumerate(started)]
    index, found = next(((index, found) for index, found in named if found.program != OTHER), (0, Recognition()))
    if found.program == OTHER:
        return found
    later = [command.name for command in started[index + 1 :] if command.name not in _AFTERMATH]
    return replace(found, others=[*other_work(started[:index]), *(f"the command {name}" for name in later)])


def _by_image(image: str, variables: Collection[str], hints: str) -> Recognition:
    if short_name(image) != "k8s-device-plugin":
        return by_name(short_name(image))
    if re.search(r"\b(rocm|amd|amdgpu)\b", f"{image} {hints}"):  # AMD's has the same name.
        return Recognition()
    if "nvidia" in f"{image} {hints}".lower() or _PLUGIN_SETTINGS.intersection(variables):
        return Recognition(PLUGIN)
    return Recognition(PLUGIN, [f"nothing says that the image {image} is NVIDIA's"])


def _in_container(container: Mapping[str, Any]) -> Recognition:
    return recognise(
        container.get("image", ""),
        container.get("command") or (),
        container.get("args") or (),
        [item["name"] for item in container.get("env") or ()],
        container.get("name", ""),
    )


def _command_line(container: Mapping[str, Any]) -> list[str]:
    return [*container["command"], *(container.get("args") or ())] if container.get("command") else []


def _only_prepares(container: Mapping[str, Any], program: str) -> bool:
    """For an init container. The exporter's image has diagnostics too, and the plugin's has nothing but the plugin."""
    image, command = container["image"], _command_line(container)
    if is_helper(image, command) or (program != DCGM and recognise(image).certain in (PLUGIN, DISCOVERY)):
        return True
    return bool(command) and not other_work(commands(command))
