"""The images that a release will pull."""

from __future__ import annotations

import re
from typing import Collection, Iterator

from .._cluster.objects import Obj, search
from .._values.plugin import version_of
from .._values.tree import Values, get, merge

_FOR_SANDBOXES = (
    "vgpuManager",
    "vgpuDeviceManager",
    "vfioManager",
    "sandboxDevicePlugin",
    "kataSandboxDevicePlugin",
    "kataManager",
    "ccManager",
)
_BUILT_FOR_AN_OS = ("driver", "gds", "gdrcopy", "vgpuManager")


def driver_os(system: str, values: Values) -> str:
    """The end of a driver image's tag. Operator v26.7, known by its plugin, dropped the last minor versions."""
    families = "rocky|ol|rhel" if (version_of(values) or ()) >= (0, 20) else r"rocky|rhel(?=\d\d)"
    return re.sub(rf"^((?:{families})\d+)\..*", r"\1", system)


def needed(
    objects: list[Obj], spec: Obj, values: Values, systems: Collection[tuple[str, str]] | None = None
) -> list[str]:
    """`systems` has the OS and kernel of each node that needs a driver. Without it, tags have no such ending."""
    names = set(search("[].spec.template.spec.[initContainers, containers][][].image", objects))
    for key in spec:
        section = merge(get(values, key, {}), spec[key]) if isinstance(spec[key], dict) else {}
        gate = (
            "sandboxWorkloads.enabled" if key in _FOR_SANDBOXES else "driver.enabled" if key in _BUILT_FOR_AN_OS else ""
        )
        if key == "operator" or not section.get("enabled", True) or (gate and not get(spec, gate)):
            continue
        names.update(name for part in ("manager", "driverManager") for name in _name(section.get(part) or {}))
        for name in _name(section):
            if systems is None or key not in _BUILT_FOR_AN_OS or "sha256:" in name:
                names.add(name)
            else:
                endings = (
                    [kernel] * bool(section.get("usePrecompiled")) + [driver_os(system, values)]
                    for system, kernel in systems
                )
                names.update("-".join([name, *ending]) for ending in endings)
    return sorted(names)


def _name(section: Values) -> Iterator[str]:
    repository, image, version = (str(section.get(key) or "") for key in ("repository", "image", "version"))
    if repository and image and version:
        yield f"{repository}/{image}{'@' if version.startswith('sha256:') else ':'}{version}"
    elif image and not repository and not version:
        yield image
