"""The static pods that run a competing program. A host has no YAML parser, so an unusual file is in doubt."""

from __future__ import annotations

import contextlib
import json
import re
from pathlib import Path
from typing import Any, Iterator

from .._model.exporter import STATIC_POD, Exporter
from .._programs import OTHER, PORT, in_pod
from .files import host_path, listing, read, under

_KEY = re.compile(r"([ -]*)(\w+):[ \t]*(.*)")
_FLOW_ITEM = re.compile(r""""(?:[^"\\]|\\.)*"|'[^']*'|[^\s,\[\]][^,\[\]]*""")
_IMAGE = re.compile(r"""\bimage"?:[ \t]*["']?([^\s"',}]+)""")


def find(root: Path, folder: str) -> Iterator[Exporter]:
    for file in listing(under(root, folder)):
        text = "" if file.name.startswith(".") else read(file)  # The kubelet reads all the others.
        spec, doubts = _spec(text)
        found, strangers = in_pod(spec)
        text = re.sub(r"(?m)(^|\s)#.*", "", text)
        holds = bool(
            re.search(rf'hostPort"?: *{PORT}\b', text)
            or (re.search(r'hostNetwork"?: *true', text) and re.search(rf"(Port\W+|:){PORT}\b", text))
        )
        if holds or found.program != OTHER:
            doubts += [*found.doubts, *(f"it also runs {work}" for work in found.others)]
            doubts += ["it holds a GPU"] if re.search(r"""nvidia\.com/(gpu|mig-)[\w.]*["']?: *["']?\d""", text) else []
            yield Exporter(file.name, STATIC_POD, found.program, host_path(root, file), holds, strangers, doubts)


def _spec(text: str) -> tuple[dict[str, Any], list[str]]:
    """The pod's containers, and a doubt if they could not all be read."""
    with contextlib.suppress(ValueError, KeyError, TypeError):
        spec = json.loads(text)["spec"]
        return {"containers": spec["containers"], "initContainers": spec.get("initContainers")}, []
    lines = [line for line in re.sub(r"(?m)(^|\s)#.*", "", text).splitlines() if line.strip()]
    spec = {key: list(map(_container, _items(_block(lines, key)))) for key in ("containers", "initContainers")}
    read_images = [container["image"] for containers in spec.values() for container in containers]
    images = _IMAGE.findall("\n".join(lines))
    if sorted(images) == sorted(read_images) and not re.search(r"(?m)^ *(- )?<<:", text):
        return spec, []
    commands = re.findall(r"""\bcommand"?:[\s\["'-]*([\w./-]+)""", text)
    containers = [*({"image": image} for image in images), *({"image": "", "command": [word]} for word in commands)]
    return {"containers": containers}, ["its file is written in a way that cannot be read on the host"]


def _block(lines: list[str], key: str, column: int | None = None) -> list[str]:
    """What follows the first such key on its line, and the lines that belong under it."""
    for index, match in enumerate(map(_KEY.fullmatch, lines)):
        if match and match[2] == key and column in (None, len(match[1])):
            inside = re.compile(rf" {{{len(match[1])}}}[ -]")
            rest = lines[index + 1 :]
            end = next((at for at, line in enumerate(rest) if not inside.match(line)), len(rest))
            return [line for line in (match[3].strip(), *rest[:end]) if line]
    return []


def _items(block: list[str]) -> list[list[str]]:
    """The lines of each entry of a list, with its dash blanked out."""
    dash = re.match(" *-", block[0]) if block else None
    items: list[list[str]] = []
    for line in block if dash else ():
        if dash and line.startswith(dash[0]):
            items.append([line.replace("-", " ", 1)])
        else:
            items[-1].append(line)
    return items


def _container(lines: list[str]) -> dict[str, Any]:
    first = next(filter(None, map(_KEY.fullmatch, lines)), None)
    column = len(first[1]) if first else 0
    container: dict[str, Any] = {key: _text(_block(lines, key, column)) for key in ("name", "image")}
    for key in ("command", "args"):
        block = _block(lines, key, column)
        entries = _items(block) or [[word] for word in _FLOW_ITEM.findall(" ".join(block))]
        container[key] = list(map(_text, entries))
    return container


def _text(lines: list[str]) -> str:
    """A scalar. Its line breaks are kept, which can only make a script seem to hold more commands than it does."""
    text = re.sub(r"^[|>][-+]?\n", "", "\n".join(line.strip() for line in lines))
    if text[:1] == '"':
        with contextlib.suppress(ValueError):
            return str(json.loads(text, strict=False))
    return text[1:-1] if text[:1] == "'" else text
