"""Secrets and ConfigMaps that values name, and that an operand cannot start without."""

from __future__ import annotations

from typing import Iterator

from .._cluster.resources import CONFIG_MAPS, SECRETS, Resource
from .._values.tree import Path, Values, at, get

_NAMING = {
    ("driver", "secretEnv"): SECRETS,
    ("driver", "certConfig", "name"): CONFIG_MAPS,
    ("driver", "repoConfig", "configMapName"): CONFIG_MAPS,
    ("driver", "kernelModuleConfig", "name"): CONFIG_MAPS,
    ("devicePlugin", "config", "name"): CONFIG_MAPS,
    ("dcgmExporter", "config", "name"): CONFIG_MAPS,
}


def named_objects(values: Values) -> Iterator[tuple[Path, Resource, str]]:
    for path, kind in _NAMING.items():
        name = at(values, path)
        if name and isinstance(name, str) and get(values, f"{path[0]}.enabled", True):
            yield path, kind, name
