"""Work out containerd's new config text. Pure: the files and containerd's own dump in, one edit out."""

from __future__ import annotations

import copy
import difflib
import os
from fnmatch import fnmatch
from typing import Any, Mapping, Sequence

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from ..module_utils._findings import Finding, StopError
from ..module_utils._host.model import Runtime
from ..module_utils._nesting import TOO_DEEP, require_shallow
from ..module_utils._runtime.config_file import Edit, config_invalid, digest
from ..module_utils._runtime.containerd import HANDLER, cgroups_differ, read_dump

_PLUGIN_OF_VERSION = {1: "cri", 2: "io.containerd.grpc.v1.cri"}
_PLUGIN_FROM_3 = "io.containerd.cri.v1.runtime"
_RUNC = "io.containerd.runc.v2"
_BOM = "\ufeff"
Files = Sequence[Sequence[Any]]  # Each one's path, and its text or None.


def plan_edit(files: Files, dump: str, undo: Mapping[str, Any] | None, binary: str, *, as_default: bool) -> Edit | None:
    """Return None if containerd already reads what is wanted. `undo` is the journal of earlier edits."""
    view = Runtime()
    read_dump(dump, view)
    becomes_default = as_default and view.default != HANDLER
    if view.handlers.get(HANDLER) == binary and not (cgroups_differ(view) or becomes_default):
        return None
    editor = _Editor(files)
    if editor.plugin == _PLUGIN_FROM_3 and _PLUGIN_FROM_3 not in dump:
        raise StopError(
            config_invalid(editor.path, "its config version needs containerd 2, and this one ignores its settings")
        )
    undo = undo or {
        "format": 1,
        "binary": view.handlers.get(HANDLER),
        "default": view.default,
        "keys": [editor.get(("runtimes", HANDLER)), editor.get(("default_runtime_name",))],
        "path": editor.path,
        "original": editor.old,
        "written": None,
    }
    _add_handler(editor, _effective(dump), binary, HANDLER not in view.systemd_cgroup if cgroups_differ(view) else None)
    if becomes_default:
        editor.put(("default_runtime_name",), HANDLER)
    content = editor.text()
    journal = {**undo, "written": digest(content) if _is_untouched(editor, undo) else None}
    default = HANDLER if becomes_default else view.default
    return Edit(editor.path, content, digest(editor.old), {**view.handlers, HANDLER: binary}, default, journal)


def plan_undo(files: Files, dump: str, undo: Mapping[str, Any]) -> Edit:
    """The first text comes back, unless someone has changed the file since. Then only our keys go back."""
    view, editor = Runtime(), _Editor(files)
    read_dump(dump, view)
    handlers = {name: program for name, program in {**view.handlers, HANDLER: undo["binary"]}.items() if program}
    default = undo["default"] if view.default == HANDLER else view.default
    if _is_untouched(editor, undo):
        return Edit(editor.path, undo["original"], digest(editor.old), handlers, default)
    editor.put(("runtimes", HANDLER), None)
    editor.put(("runtimes", HANDLER), undo["keys"][0])
    if default != view.default:
        editor.put(("default_runtime_name",), undo["keys"][1])
    return Edit(editor.path, editor.text(), digest(editor.old), handlers, default)


def _is_untouched(editor: _Editor, undo: Mapping[str, Any]) -> bool:
    return editor.path == undo["path"] and digest(editor.old) in (undo["written"], digest(undo["original"]))


def _file_that_counts(files: Files) -> tuple[str, str | None, tomlkit.TOMLDocument]:
    """In containerd 1.x, the last import with a CRI table replaces that table whole, so it is the one to edit."""
    parsed = []
    for path, text in files:
        try:
            parsed.append((path, text, tomlkit.parse((text or "").lstrip(_BOM).replace("\r\n", "\n"))))
            require_shallow(parsed[-1][2].unwrap())
        except RecursionError as error:
            raise StopError(config_invalid(path, TOO_DEEP)) from error
        except (TOMLKitError, ValueError) as error:
            raise StopError(config_invalid(path, str(error))) from error
    main, *imports = parsed
    patterns = [os.path.normpath(os.path.join(os.path.dirname(main[0]), name)) for name in main[2].get("imports", ())]
    imports.sort(
        key=lambda file: next((index for index, name in enumerate(patterns) if fnmatch(file[0], name)), len(patterns))
    )
    names = {*_PLUGIN_OF_VERSION.values(), _PLUGIN_FROM_3}
    path, text, document = next((file for file in reversed(imports) if names & set(file[2].get("plugins", ()))), main)
    if "version" not in document and ("version" in main[2] or not main[2].unwrap()):
        document["version"] = main[2].get("version", 2)
    return path, text, document


def _effective(dump: str) -> dict[str, Any]:
    plugins = tomlkit.parse(dump).unwrap()["plugins"].values()
    return next((plugin["containerd"] for plugin in plugins if "runtimes" in plugin.get("containerd", ())), {})


def _model(effective: dict[str, Any]) -> str:
    """The handler in use, if it is like runc."""
    known = effective.get("runtimes", {})
    names = (effective.get("default_runtime_name", ""), "runc", "crun")
    return next(
        (name for name in names if name != HANDLER and ".runc." in known.get(name, {}).get("runtime_type", "")), ""
    )


def _add_handler(editor: _Editor, effective: dict[str, Any], binary: str, systemd_cgroup: bool | None) -> None:
    """A new handler is a copy of the one in use, which is how `SystemdCgroup` and the like carry over."""
    known = effective.get("runtimes", {})
    if not editor.get(("runtimes",)):  # Any `runtimes` table hides the built-in runc on containerd 1.x.
        for name, built_in in known.items():
            editor.put(("runtimes", name), {key: value for key, value in built_in.items() if value})
    if not editor.get(("runtimes", HANDLER)):
        source = _model(effective)
        model = editor.get(("runtimes", source)) or {}
        inherited = {**known.get(source, {}).get("options", {}), **model.pop("options", {})}
        options = {key: value for key, value in inherited.items() if value and key.lower() != "binaryname"}
        runtime_type = known.get(source, {}).get("runtime_type", _RUNC)
        editor.put(
            ("runtimes", HANDLER), {**model, "runtime_type": runtime_type, "options": {**options, "BinaryName": binary}}
        )
        return
    if not editor.get(("runtimes", HANDLER, "runtime_type")):
        editor.put(("runtimes", HANDLER, "runtime_type"), _RUNC)
    for name, value in {"BinaryName": binary, "SystemdCgroup": systemd_cgroup}.items():
        for key in editor.get(("runtimes", HANDLER, "options")) or () if value is not None else ():
            if key.lower() == name.lower() and key != name:
                editor.put(("runtimes", HANDLER, "options", key), None)
        if value is not None:
            editor.put(("runtimes", HANDLER, "options", name), value)


class _Editor:
    """Changes a document and a plain copy alike, so that the text can be checked against the intent."""

    def __init__(self, files: Files) -> None:
        self.path, self.old, self._document = _file_that_counts(files)
        self.plugin = _PLUGIN_OF_VERSION.get(self._document.get("version", 1), _PLUGIN_FROM_3)
        self._base, self._intent = ("plugins", self.plugin, "containerd"), self._document.unwrap()

    def get(self, path: tuple[str, ...]) -> Any:
        return copy.deepcopy(_walk(self._intent, self._base + path))

    def put(self, path: tuple[str, ...], value: Any) -> None:
        """Set a key, or remove it if the value is None."""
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

    def text(self) -> str:
        old = self.old or ""
        text = _with_comments_of(old.lstrip(_BOM).replace("\r\n", "\n"), tomlkit.dumps(self._document))
        try:
            same = _without_empty(tomlkit.parse(text).unwrap()) == _without_empty(self._intent)
        except TOMLKitError:
            same = False
        if not same:
            fix = (
                "write the CRI plugin's settings as [tables] rather than dotted keys, or add the nvidia handler by hand"
            )
            raise StopError(
                Finding("runtime-config-failed", f"{self.path} is laid out in a way that cannot be edited safely", fix)
            )
        return _BOM * old.startswith(_BOM) + (text.replace("\n", "\r\n") if "\r\n" in old else text)


def _with_comments_of(old: str, new: str) -> str:
    """To tomlkit, the comments below a table are a part of it, and go with it."""
    before, after = (text.splitlines(keepends=True) for text in (old, new))
    kept, lines = set(map(str.strip, after)), []
    for tag, start, end, first, last in difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        lost = (line.rstrip("\n") for line in before[start:end] if tag != "equal" and line.lstrip().startswith("#"))
        lines += [*after[first:last], *(f"{line}\n" for line in lost if line.strip() not in kept)]
    return "".join(lines)


def _walk(table: Any, path: tuple[str, ...]) -> Any:
    for name in path:
        table = None if table is None else table.get(name)
    return table


def _without_empty(data: Any) -> Any:
    if not isinstance(data, dict):
        return data
    cleaned = {key: _without_empty(value) for key, value in data.items()}
    return {key: value for key, value in cleaned.items() if value != {}}
