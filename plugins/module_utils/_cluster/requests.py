"""How many GPUs a pod asks for."""

from __future__ import annotations

from collections import Counter

from .nodes import is_gpu_resource, quantity
from .objects import Obj


def gpus_held(pod: Obj) -> Counter[str]:
    """As the scheduler counts: containers and sidecars add up, and an init container runs alone."""
    held: Counter[str] = Counter()
    peak: Counter[str] = Counter()
    for container in pod["spec"].get("initContainers") or ():
        if container.get("restartPolicy") == "Always":
            held += _limits(container)
        else:
            peak |= held + _limits(container)
    return sum(map(_limits, pod["spec"]["containers"]), held) | peak


def _limits(container: Obj) -> Counter[str]:
    limits = container.get("resources", {}).get("limits") or {}
    return Counter({name: quantity(amount) for name, amount in limits.items() if is_gpu_resource(name)})
