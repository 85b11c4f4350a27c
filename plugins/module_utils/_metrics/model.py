"""What Prometheus is asked, and its answers as plain data."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Mapping, Sequence
from urllib.parse import urlsplit

# A GPU in MIG mode has only the second series for its utilisation. Memory is not here: a GB10 has none of its own.
KINDS = {
    "utilisation": ("DCGM_FI_DEV_GPU_UTIL", "DCGM_FI_PROF_GR_ENGINE_ACTIVE"),
    "temperature": ("DCGM_FI_DEV_GPU_TEMP",),
    "power": ("DCGM_FI_DEV_POWER_USAGE",),
}
ALLOCATABLE = "kube_node_status_allocatable"
_PLACES = ("Hostname", "hostname", "node", "pod")  # The labels that can tell a series' node, in order of trust.

_PARTS = [
    *(
        (kind, f"max by (UUID, job, instance, {', '.join(_PLACES)}) (timestamp({name}))")
        for kind, names in KINDS.items()
        for name in names
    ),
    # Every node has a CPU, so that series shows whether kube-state-metrics is scraped at all.
    ("allocatable", f'max by (node, resource) ({ALLOCATABLE}{{resource=~"cpu|nvidia_com_(gpu|gpu_shared|mig_.+)"}})'),
    ("clock", "vector(time())"),
]
QUERY = " or ".join(f'label_replace({part}, "kind", "{kind}", "", "")' for kind, part in _PARTS)


@dataclass(frozen=True)
class Series:
    """`places` are names and addresses that may be its node's, or its exporter's. `time` is its last sample's."""

    kind: str
    uuid: str
    source: str
    places: Sequence[str]
    time: float


@dataclass(frozen=True)
class Target:
    """`health` is up, down, or unknown before the first scrape."""

    url: str
    health: str
    error: str = ""
    scraped: str = ""


@dataclass
class Answers:
    """`now` is by Prometheus's clock. `allocatable` has the GPUs of each node that kube-state-metrics shows."""

    now: float = 0
    series: list[Series] = field(default_factory=list)
    allocatable: dict[str, dict[str, float]] = field(default_factory=dict)
    targets: list[Target] = field(default_factory=list)

    def add_result(self, data: Mapping[str, Any]) -> None:
        for row in data["result"]:
            labels, value = row["metric"], float(row["value"][1])
            if labels["kind"] == "clock":
                self.now = value
            elif labels["kind"] == "allocatable":
                self.allocatable.setdefault(labels.get("node", ""), {})[labels["resource"]] = value
            elif "UUID" in labels:
                instance = labels.get("instance", "")
                places = [*filter(None, map(labels.get, _PLACES)), urlsplit(f"//{instance}").hostname or ""]
                source = f"job {labels.get('job', '')} at {instance}"
                self.series.append(Series(labels["kind"], labels["UUID"], source, places, value))

    def add_targets(self, data: Mapping[str, Any]) -> None:
        self.targets += [
            Target(item["scrapeUrl"], item["health"], item["lastError"], item["lastScrape"])
            for item in data["activeTargets"] or ()
        ]
