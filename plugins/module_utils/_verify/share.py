"""How many containers it takes to reach each GPU of a node, and what each asks for."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from .._cluster import nodes
from .._cluster.hardware import Hardware
from .._cluster.objects import Obj, labels_of

_MOST_GPUS = 16  # With no count of its own, a node that offers more is taken to offer slices.
_MOST_SLICES = 256  # Containers in one pod.


@dataclass(frozen=True)
class Share:
    """`resources` has an entry for each container. `whole` means no slices. With `in_use`, other pods hold some.

    With `complete`, all that the node offers is asked for. With `can_widen`, more slices could be.
    """

    resources: list[str]
    whole: bool
    in_use: bool = False
    complete: bool = False
    can_widen: bool = False


def share(node: Obj, taken: Counter[str], hardware: Hardware, *, every_slice: bool = False) -> Share:
    """By default the device plugin hands out a slice of its least used device, so one for each is asked for.

    A device is a GPU or a MIG instance. Where the plugin packs slices, it takes `every_slice` to reach them all.
    """
    offered, most = +Counter(nodes.gpu_resources(node)), hardware.count or _MOST_GPUS
    devices = {name: max(amount // _replicas(node, name, offered), 1) for name, amount in offered.items()}
    whole = set(offered) <= {nodes.GPU} and devices == offered and offered[nodes.GPU] <= most and not hardware.mig
    # An MPS server serves one user at a time, so ours would wait for theirs.
    free = Counter() if +taken and labels_of(node).get(f"{nodes.GPU}.sharing-strategy") == "mps" else offered - taken
    most = _MOST_SLICES if hardware.mig else most
    one_each = [name for name in sorted(free) for _ in range(min(free[name], devices[name], most))]
    widest = sorted(free.elements()) if sum(free.values()) <= _MOST_SLICES else one_each
    resources = widest if every_slice else one_each
    return Share(resources, whole, bool(+taken), Counter(resources) == offered, len(widest) > len(resources))


def _replicas(node: Obj, resource: str, offered: Counter[str]) -> int:
    label = labels_of(node).get(f"{resource.replace('.shared', '')}.replicas", "")
    return max(int(label), 1) if label.isdigit() and f"{resource}.shared" not in offered else 1
