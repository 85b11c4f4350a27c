"""The Kubernetes versions that NVIDIA tested with each series of the operator, from its platform support pages."""

from __future__ import annotations

import re

from .._findings import WARNING, Finding

_TESTED = {
    "23.9": (22, 29),
    "24.3": (22, 30),
    "24.6": (22, 30),
    "24.9": (24, 31),
    "25.3": (29, 33),
    "25.10": (30, 35),
    "26.3": (32, 36),
    "26.7": (33, 36),
}


def untested(chart_version: str, kubernetes: str) -> list[Finding]:
    tested = _TESTED.get(".".join(chart_version.lstrip("v").split(".")[:2]))
    minor = re.match(r"v?1\.(\d+)", kubernetes)
    if not (tested and minor) or tested[0] <= int(minor[1]) <= tested[1]:
        return []
    summary = (
        f"NVIDIA tested chart {chart_version} with Kubernetes 1.{tested[0]} to 1.{tested[1]}, and this is {kubernetes}"
    )
    return [
        Finding(
            "kubernetes-version-untested",
            summary,
            "set gpu_operator_version to a chart that covers it",
            severity=WARNING,
        )
    ]
