"""Work out containerd's new config text. Pure: the files and containerd's own dump in, one edit out."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from typing import Any, Mapping, Sequence

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from ..module_utils._findings import Finding, StopError
from ..module_utils._host.model import Runtime
from ..module_utils._runtime.config_file import Edit, config_invalid, digest
from ..module_utils._runtime.containerd import HANDLER, read_dump

_PLUGIN_OF_VERSION = {1: "cri", 2: "io.containerd.grpc.v1.cri"}
_PLUGIN_FROM_3 = "io.containerd.cri.v1.runtime"
_RUNC = "io.containerd.runc.v2"
_BOM = "\ufeff"
_WAS = "# before gpuops.bringup: "


@dataclass(frozen=True)
class Wanted:
    """`binary` is None to undo our change. `undo` has the handler's program and the default from before that."""

    binary: str | None
    as_default: bool = False
    undo: Mapping[str, Any] | None = None


def plan_edit(files: Sequence[Sequence[str]], dump: str, wanted: Wanted) -> Edit | None:
    """Return None if containerd already reads what is wanted."""
    view = Runtime()
    read_dump(dump, view)
    undo = dict(wanted.undo or {"binary": view.handlers.get(HANDLER), "default": view.default})
    binary = wanted.binary or undo["binary"]
    becomes_default = bool(wanted.binary and wanted.as_default and view.default != HANDLER)
    stops_being_default = not wanted.binary and view.default == HANDLER != undo["default"]
    if view.handlers.get(HANDLER) == binary and not (becomes_default or stops_being_default):
        return None
    path, text, document = _file_that_counts(files)
    if not document.unwrap():
        document["version"] = 2
    plugin = _PLUGIN_OF_VERSION.get(document.get("version", 1), _PLUGIN_FROM_3)
    editor = _Editor(document, ("plugins", plugin, "containerd"))
    handlers = {name: program for name, program in view.handlers.items() if name != HANDLER}
    if binary:
        _add_handler(editor, _effective(dump), binary)
        handlers[HANDLER] = binary
    else:
        editor.put(("runtimes", HANDLER), None)
    default = (
        _make_default(editor) if becomes_default else _restore_default(editor) if stops_being_default else view.default
    )
    content = editor.text(path)
    content = content.replace("\n", "\r\n") if "\r\n" in text else content
    return Edit(
        path,
        (_BOM if text.startswith(_BOM) else "") + content,
        digest(text),
        handlers,
        default,
        undo if wanted.binary else None,
    )


def _file_that_counts(files: Sequence[Sequence[str]]) -> tuple[str, str, tomlkit.TOMLDocument]:
    """In containerd 1.x, the last import with a CRI table replaces that table whole, so it is the one to edit."""
    parsed = []
    for path, text in files:
        try:
            parsed.append((path, text, tomlkit.parse(text.lstrip(_BOM).replace("\r\n", "\n"))))
        except TOMLKitError as error:
            raise StopError(config_invalid(path, str(error))) from error
    names = {*_PLUGIN_OF_VERSION.values(), _PLUGIN_FROM_3}
    path, text, document = next((file for file in parsed[:0:-1] if names & set(file[2].get("plugins", ()))), parsed[0])
    if "version" not in document and "version" in parsed[0][2]:
        document["version"] = parsed[0][2]["version"]
    return path, text, document


def _effective(dump: str) -> dict[str, Any]:
    plugins = tomlkit.parse(dump).unwrap()["plugins"].values()
    return next((plugin["containerd"] for plugin in plugins if "runtimes" in plugin.get("containerd", ())), {})


def _add_handler(editor: _Editor, effective: dict[str, Any], binary: str) -> None:
    """The handler is a copy of the one in use, which is how `SystemdCgroup` and the like carry over."""
    known = effective.get("runtimes", {})
    if not editor.get(("runtimes",)):  # Any `runtimes` table hides the built-in runc on containerd 1.6.
        for name, built_in in known.items():
            editor.put(
                ("runtimes", name), {key: built_in[key] for key in ("runtime_type", "options") if key in built_in}
            )
    names = (HANDLER, effective.get("default_runtime_name", ""), "runc", "crun")
    source = next((name for name in names if ".runc." in known.get(name, {}).get("runtime_type", "")), "")
    if source != HANDLER or not editor.get(("runtimes", HANDLER)):
        model = editor.get(("runtimes", source)) or {"options": known.get(source, {}).get("options", {})}
        options = {
            key: value for key, value in model.pop("options", {}).items() if value and key.lower() != "binaryname"
        }
        runtime_type = known.get(source, {}).get("runtime_type", _RUNC)
        editor.put(
            ("runtimes", HANDLER), {**model, "runtime_type": runtime_type, "options": {**options, "BinaryName": binary}}
        )
        return
    for key in editor.get(("runtimes", HANDLER, "options")) or ():
        if key.lower() == "binaryname" and key != "BinaryName":
            editor.put(("runtimes", HANDLER, "options", key), None)
    editor.put(("runtimes", HANDLER, "options", "BinaryName"), binary)


def _make_default(editor: _Editor) -> str:
    previous = editor.get(("default_runtime_name",))
    editor.put(("default_runtime_name",), HANDLER, note=previous and _WAS + previous)
    return HANDLER


def _restore_default(editor: _Editor) -> str:
    comment, found, previous = editor.comment(("default_runtime_name",)).partition(_WAS)
    editor.put(("default_runtime_name",), previous if found else None, comment=comment.rstrip())
    return previous or "runc"


class _Editor:
    """Changes a document and a plain copy alike, so that the text can be checked against the intent."""

    def __init__(self, document: tomlkit.TOMLDocument, base: tuple[str, ...]) -> None:
        self._document, self._base = document, base
        self._intent = document.unwrap()

    def get(self, path: tuple[str, ...]) -> Any:
        return copy.deepcopy(_walk(self._intent, self._base + path))

    def comment(self, path: tuple[str, ...]) -> str:
        item = _walk(self._document, self._base + path)
        return "" if item is None else str(item.trivia.comment)

    def put(self, path: tuple[str, ...], value: Any, note: str | None = None, comment: str | None = None) -> None:
        """Set a key, or remove it if the value is None. A note is added to the key's comment."""
        comment = (
            " ".join(filter(None, [self.comment(path) if comment is None else comment, note]))
            if isinstance(value, str)
            else ""
        )
        *parents, key = self._base + path
        table: Any = self._document
        intent = self._intent
        for name in parents:
            if name not in table:
                table[name] = tomlkit.inline_table() if isinstance(table, InlineTable) else tomlkit.table()
            table, intent = table[name], intent.setdefault(name, {})
        if value is None:
            table.pop(key, None)
            intent.pop(key, None)
            return
        table[key], intent[key] = value, copy.deepcopy(value)
        if isinstance(value, str) and not isinstance(table, InlineTable):
            trivia = table[key].trivia
            trivia.comment, trivia.comment_ws = comment, (trivia.comment_ws or " ") if comment else ""

    def text(self, path: str) -> str:
        text = tomlkit.dumps(self._document)
        try:
            same = _without_empty(tomlkit.parse(text).unwrap()) == _without_empty(self._intent)
        except TOMLKitError:
            same = False
        if not same:
            fix = (
                "write the CRI plugin's settings as [tables] rather than dotted keys, or add the nvidia handler by hand"
            )
            raise StopError(
                Finding("runtime-config-failed", f"{path} is laid out in a way that cannot be edited safely", fix)
            )
        return text


def _walk(table: Any, path: tuple[str, ...]) -> Any:
    for name in path:
        table = None if table is None else table.get(name)
    return table


def _without_empty(data: Any) -> Any:
    if not isinstance(data, dict):
        return data
    cleaned = {key: _without_empty(value) for key, value in data.items()}
    return {key: value for key, value in cleaned.items() if value != {}}
