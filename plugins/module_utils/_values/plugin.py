"""The device plugin's own files, which stand as text inside the values. The rules are those of its v0.20."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any, Iterator

from .._cluster.objects import Obj
from .._findings import WARNING
from .files import UnreadableError, parse, repeated
from .problems import INVALID, UNKNOWN_KEY, Problem
from .schema import violations
from .tree import Path, Values, at, dotted, get

CODE = "plugin-config-invalid"
CONFIG: Path = ("devicePlugin", "config")
_KNOWN_VERSION = (0, 20)
_MPS_REPLICAS = 48


def _map(*, exact: bool = False, **properties: Obj) -> Obj:
    """Go matches keys in any letter case, except where the plugin picks them out itself."""
    return {"type": "object", "properties": properties, "x-exact": exact}


def _all(schema: Obj, names: str) -> Obj:
    return dict.fromkeys(names.split(), schema)


_TEXT, _SWITCH = {"type": "string"}, {"type": "boolean"}
_STRATEGY = "^(envvar|volume-mounts|cdi-annotations|cdi-cri)$"
_RESOURCE = _map(
    exact=True,
    name={
        **_TEXT,
        "pattern": r"^(nvidia\.com/)?(gpu|mig-[\w.-]+)$",
        "x-fix": "use nvidia.com/gpu or a MIG resource; any other is skipped",
    },
    replicas={"type": "integer", "minimum": 2, "x-fix": "use 2 or more; for no sharing, drop the sharing block"},
    rename=_TEXT,
    devices={"type": ["string", "integer", "array"], "pattern": "^all$", "minimum": 1},
)
_SHARING = _map(
    exact=True,
    resources={"type": "array", "minItems": 1, "items": {**_RESOURCE, "required": ["name", "replicas"]}},
    **_all(_SWITCH, "renameByDefault failRequestsGreaterThanOne"),
)
_SCHEMA = _map(
    version={"enum": ["v1", ""]},
    flags=_map(
        migStrategy={"enum": ["none", "single", "mixed"]},
        deviceDiscoveryStrategy={"enum": ["auto", "nvml", "tegra"]},
        plugin=_map(
            passDeviceSpecs=_SWITCH,
            deviceListStrategy={"type": ["string", "array"], "pattern": _STRATEGY, "items": {"pattern": _STRATEGY}},
            deviceIDStrategy={"enum": ["uuid", "index"]},
            **_all(_TEXT, "cdiAnnotationPrefix nvidiaCTKPath containerDriverRoot sharedDevicesAllocationPolicy"),
        ),
        gfd=_map(sleepInterval={}, **_all(_SWITCH, "oneshot noTimestamp"), **_all(_TEXT, "outputFile machineTypeFile")),
        **_all(_SWITCH, "failOnInitError gdrcopyEnabled gdsEnabled mofedEnabled useNodeFeatureAPI"),
        **_all(_TEXT, "mpsRoot nvidiaDriverRoot nvidiaDevRoot"),
    ),
    resources=_map(gpus={}, mig={}),
    sharing=_map(**_all({**_SHARING, "required": ["resources"]}, "timeSlicing mps")),
    imex=_map(channelIDs={"type": "array", "items": {"type": "integer"}}, required=_SWITCH),
)


def version_of(values: Values, component: str = "devicePlugin") -> tuple[int, ...] | None:
    found = re.match(r"v?(\d+)\.(\d+)\.(\d+)", str(get(values, f"{component}.version", "")))
    return tuple(map(int, found.groups())) if found else None


def problems(values: Values) -> Iterator[Problem]:
    """`values` has the chart's defaults in it."""
    create, name, default, data = (at(values, (*CONFIG, key)) for key in ("create", "name", "default", "data"))
    entries = data if isinstance(data, dict) else {}
    if entries and not create:
        yield Problem(
            CODE, (*CONFIG, "data"), "is not used, since devicePlugin.config.create is off", "set create: true"
        )
    if create and not (name and entries):
        yield Problem(CODE, (*CONFIG, "create"), "needs both a name and data beside it", "add them, or turn it off")
    if entries and default and str(default) not in entries:
        yield Problem(CODE, (*CONFIG, "default"), "names no entry of data", f"use one of {', '.join(entries)}")
    if entries and create and not default:
        what = "counts only on nodes with the label nvidia.com/device-plugin.config, since there is no default"
        yield Problem("plugin-config-no-default", (*CONFIG, "data"), what, "set devicePlugin.config.default", WARNING)
    for entry, text in entries.items():
        yield from _file_problems((*CONFIG, "data", entry), text, values)


def _file_problems(path: Path, text: Any, values: Values) -> Iterator[Problem]:
    if not isinstance(text, str):
        yield Problem(CODE, path, "must be text that holds YAML", f"write `{path[-1]}: |` above it")
        return
    try:
        parsed = parse(text)
    except UnreadableError as error:
        yield Problem(CODE, path, f"is not valid YAML: {error}", "correct it")
        return
    config = _in_the_schemas_case(_SCHEMA, parsed.documents[0]) if parsed.documents else {}
    found = [
        *(repeated(*item) for item in parsed.repeats.items()),
        *violations(_SCHEMA, config),
        *_sharing(config, values),
    ]
    later = (version_of(values) or ())[:2] > _KNOWN_VERSION
    for problem in found:
        # A later plugin may well have a key that looks like none of today's.
        new_key = later and problem.code == UNKNOWN_KEY and not problem.fix.endswith("?")
        yield replace(
            problem,
            code=CODE,
            path=path,
            what=f"is wrong: {dotted(problem.path) or 'its text'} {problem.what}",
            severity=WARNING if new_key else problem.severity,
            below=parsed.lines.get(problem.path, 0),
        )


def _sharing(config: Any, values: Values) -> Iterator[Problem]:
    resources = get(config, "sharing.mps.resources")
    if not isinstance(resources, list):
        return
    path = ("sharing", "mps")
    if get(config, "sharing.timeSlicing"):
        yield Problem(INVALID, path, "outranks timeSlicing, which is then ignored", "keep one of them")
    if get(values, "mig.strategy") == "mixed":
        yield Problem(INVALID, path, "is refused with mig.strategy: mixed", "use timeSlicing, or another strategy")
    for index, replicas in enumerate(get(item, "replicas") for item in resources):
        if isinstance(replicas, int) and replicas > _MPS_REPLICAS:
            yield Problem(
                INVALID, (*path, "resources", index, "replicas"), "is too high for MPS", f"use {_MPS_REPLICAS} at most"
            )


def _in_the_schemas_case(schema: Obj, data: Any) -> Any:
    if not isinstance(data, dict) or schema.get("x-exact", True):
        return data
    names = {name.lower(): name for name in schema["properties"]}
    renamed = {names.get(key.lower(), key): value for key, value in data.items()}
    return {key: _in_the_schemas_case(schema["properties"].get(key, {}), value) for key, value in renamed.items()}
