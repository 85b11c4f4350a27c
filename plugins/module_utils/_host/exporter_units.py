"""The systemd units that run a competing program, and what else would stop with each."""

from __future__ import annotations

import re
import shlex
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Iterator, Sequence

from .._model.exporter import UNIT, Exporter
from .._model.shell import Command, commands
from .._programs import OTHER, PORT, TELLTALE, Recognition, other_work, recognise
from . import systemd
from .files import host_path, listing, read

# From lowest to highest precedence.
_FOLDERS = ("lib", "usr/lib", "usr/local/lib", "run", "etc")
_EXEC = re.compile(r"(?m)^[ \t]*(Exec(?:Start|StartPre|StartPost|Stop|StopPost))[ \t]*=[ \t]*[-@+!:]*(.*)")
_ALSO = re.compile(r"(?m)^[ \t]*Also[ \t]*=(.*)")
_ENGINES = ("docker", "podman", "nerdctl", "ctr")
# The flags of `run` that take no value.
_SWITCHES = re.compile(
    r"-[aditP]+|--(rm|detach|attach|interactive|tty|init|privileged|read-only|replace|net-host|no-healthcheck|quiet)"
)


@dataclass(frozen=True)
class _Launch:
    """A command that starts a container. `name` is empty if the container's own is not known."""

    name: str
    found: Recognition
    publishes_port: bool


def find(root: Path, port_cgroups: str, containers: Sequence[Exporter]) -> Iterator[Exporter]:
    """Those that run, or that will after a reboot. It notes in each of the `containers` which units start it."""
    for name, path, text in _unit_files(root):
        if not (TELLTALE.search(text) or any(container.name in text for container in containers)):
            continue
        lines = _exec_lines(text.replace("%n", name).replace("%N", name.rpartition(".")[0]))
        starts = lines.pop("ExecStart", [])
        found, launch, main = _main_program(starts, containers)
        if found.program == OTHER or (root == Path("/") and not (systemd.is_active(name) or systemd.is_enabled(name))):
            continue
        rest = [line for group in (starts, *lines.values()) for line in group if line is not main]
        others = other_work(item for line in rest for item in commands(line) if not _tends(item, launch))
        others += [f"the unit {unit}, which is disabled with it" for unit in " ".join(_ALSO.findall(text)).split()]
        for container in containers:
            if launch and (container.name == launch.name or (not launch.name and container.program == found.program)):
                container.started_by.append(name)
        holds = f"/{name}" in port_cgroups or bool(launch and launch.publishes_port)
        unit = Exporter(
            name, UNIT, found.program, host_path(root, path), holds, [*found.others, *others], list(found.doubts)
        )
        yield with_its_ties(root, unit)


def with_its_ties(root: Path, unit: Exporter) -> Exporter:
    """Add what systemd would stop with it or start it again for, and the way back. Only the host itself can ask."""
    if root != Path("/"):
        return unit
    others = [f"the unit {name}, which would stop with it" for name in systemd.stopped_with(unit.name)]
    doubts = [f"the unit {name} would start it again" for name in systemd.starters(unit.name)]
    path = Path(unit.path or systemd.show(unit.name, "FragmentPath").get("FragmentPath", ""))
    # `disable` unlinks a unit that was linked in from elsewhere, so that one is restored by its path.
    target = shlex.quote(str(path.resolve()) if path.is_symlink() else unit.name)
    verb = "enable --now" if path.is_symlink() or systemd.is_enabled(unit.name) else "start"
    undo = f"systemctl {verb} {target}"
    return replace(unit, path=str(path), others=unit.others + others, doubts=unit.doubts + doubts, undo=undo)


def _unit_files(root: Path) -> Iterator[tuple[str, Path, str]]:
    """Each service's name and file, and its text followed by that of its drop-ins."""
    files: dict[str, Path] = {}
    drop_ins: dict[str, dict[str, Path]] = {}
    for path in (path for folder in _FOLDERS for path in listing(root / folder / "systemd/system")):
        if path.suffix == ".service":
            files[path.name] = path
        elif path.name.endswith(".service.d"):
            drop_ins.setdefault(path.stem, {}).update({file.name: file for file in path.glob("*.conf")})
    for name, path in sorted(files.items()):
        if not path.is_symlink() or path.resolve().name == name:  # Under another name, it is an alias.
            parts = [path, *(file for _, file in sorted(drop_ins.get(name, {}).items()))]
            yield name, path, re.sub(r"(?m)^[ \t]*[#;].*\n?", "", "\n".join(map(read, parts))).replace("\\\n", " ")


def _exec_lines(text: str) -> dict[str, list[list[str]]]:
    """The words of each line, by its key. An empty line drops those before it."""
    lines: dict[str, list[list[str]]] = {}
    for key, line in _EXEC.findall(text):
        for part in line.split(" ; ") if not re.search("[\"']", line) else [line]:
            try:
                words = shlex.split(part)
            except ValueError:
                words = ["a line that cannot be read"]
            lines[key] = [*lines.get(key, ()), words] if words else []
    return lines


def _main_program(
    starts: Sequence[list[str]], containers: Sequence[Exporter]
) -> tuple[Recognition, _Launch | None, list[str]]:
    """The first competing program, the container in which it runs if any, and its line."""
    for line in starts:
        started = commands(line)
        for command in started:
            launch = _launch(command, containers)
            if launch and launch.found.program != OTHER:
                others = other_work(item for item in started if item is not command and not _tends(item, launch))
                return replace(launch.found, others=[*launch.found.others, *others]), launch, line
        found = recognise(command=line)
        if found.program != OTHER:
            return found, None, line
    return Recognition(), None, []


def _launch(command: Command, containers: Sequence[Exporter]) -> _Launch | None:
    verb = next((word for word in command.words if word in ("run", "start")), None)
    if command.name not in _ENGINES or not verb:
        return None
    flags, operands = _flags_and_operands(command.words[command.words.index(verb) + 1 :])
    name = " ".join(operands) if verb == "start" else dict(flags).get("--name", "")
    running = next((container for container in containers if container.name == name), None)
    if running:
        return _Launch(name, Recognition(running.program, running.doubts, running.others), running.holds_port)
    if verb == "start" or not operands:
        return None
    entrypoint = [value for flag, value in flags if flag == "--entrypoint"]
    if command.name == "ctr":  # The image, the container's name, and then a whole command.
        name, found = "".join(operands[1:2]), recognise(operands[0], operands[2:])
    else:
        found = recognise(operands[0], entrypoint, operands[1:])
    publishes = any(flag in ("-p", "--publish") and re.fullmatch(rf"(.*:)?{PORT}:[\w/]+", to) for flag, to in flags)
    return _Launch("" if re.search("[$%]", name) else name, found, publishes)


def _flags_and_operands(words: Sequence[str]) -> tuple[list[tuple[str, str]], list[str]]:
    flags, rest = [], list(words)
    while rest and rest[0].startswith("-"):
        flag, has_value, value = rest.pop(0).partition("=")
        flags.append((flag, value if has_value or _SWITCHES.fullmatch(flag) or not rest else rest.pop(0)))
    return flags, rest


def _tends(command: Command, launch: _Launch | None) -> bool:
    """Does it only fetch an image, or clear away the unit's own container?"""
    if not launch or command.name not in _ENGINES:
        return False
    verb, *targets = [word for word in command.words[1:] if not re.fullmatch(r"-.*|\d+|container|image", word)] or [""]
    return verb == "pull" or (verb in ("stop", "rm", "kill") and (not launch.name or set(targets) <= {launch.name}))
