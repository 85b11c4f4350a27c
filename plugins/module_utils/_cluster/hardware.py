"""A node's GPUs as its host and its labels show them, against what the user expects."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any, Iterator, Mapping, Sequence

from .._findings import Finding
from .._host.model import HostFacts
from .nodes import GPU, gpu_resources
from .objects import Obj, labels_of

_DRIVER = "nvidia.com/cuda.driver"


@dataclass(frozen=True)
class Hardware:
    """None and empty mean unknown. `count` is of physical GPUs."""

    count: int | None = None
    models: Sequence[str] = ()
    driver: str | None = None
    uuids: Sequence[str] = ()
    mig: bool = False


def of(node: Obj, facts: HostFacts | None) -> Hardware:
    """The labels' driver comes first, since the facts can be from before it was installed."""
    labels, gpus = labels_of(node), facts.container_gpus if facts else []
    product, count = labels.get(f"{GPU}.product", ""), labels.get(f"{GPU}.count", "")
    counts_slices, replicas = "-MIG-" in product, labels.get(f"{GPU}.replicas", "")
    amounts = gpu_resources(node, "capacity")
    # With several models, the label counts just one of them.
    too_few = (
        replicas.isdigit()
        and count.isdigit()
        and int(count) < max(amounts.get(name, 0) for name in (GPU, f"{GPU}.shared")) // max(int(replicas), 1)
    )
    told_mig = labels.get("nvidia.com/mig.config", "all-disabled") != "all-disabled" or any(
        "mig-" in name and amount for name, amount in gpu_resources(node).items()
    )
    return Hardware(
        len(gpus) or (int(count) if count.isdigit() and not (counts_slices or too_few) else None) or None,
        sorted({gpu.name for gpu in gpus if gpu.name}) or [re.sub("-(MIG-.*|SHARED)$", "", product)] * bool(product),
        labelled_driver(node) or (facts.driver.version if facts else None),
        [gpu.uuid for gpu in gpus if gpu.uuid],
        counts_slices or told_mig or any(gpu.mig_mode == "Enabled" for gpu in gpus),
    )


def labelled_driver(node: Obj) -> str | None:
    labels = labels_of(node)
    older = (labels.get(f"{_DRIVER}.{part}") for part in ("major", "minor", "rev"))
    return labels.get(f"{_DRIVER}-version.full") or ".".join(filter(None, older)) or None


def unexpected(hardware: Hardware, expect: Mapping[str, Any] | None, *, final: bool) -> Iterator[Finding]:
    """What is still unknown at the `final` look fails too."""
    found: dict[str, Sequence[object]] = {
        "count": [hardware.count],
        "model": hardware.models,
        "driver": [hardware.driver],
    }
    for key, values in found.items():
        wanted = (expect or {}).get(key)
        wrong = (
            [value for value in values or [None] if (not _fits(key, wanted, value) if value else final)]
            if wanted
            else []
        )
        if wrong:
            seen = [f"the {key} is {value or 'not known'}" for value in wrong]
            fix = "check the hardware and the driver, or correct gpu_expect"
            yield Finding("gpu-unexpected", f"the GPU {key} is not the expected {wanted}", fix, seen)


def _fits(key: str, wanted: object, value: object) -> bool:
    """By whole words: H100 is part of a model's name, and 580 the start of a version."""
    part, whole = (" ".join(["", *re.findall("[a-z0-9]+", str(text).lower()), ""]) for text in (wanted, value))
    return part in whole if key == "model" else whole.startswith(part)
