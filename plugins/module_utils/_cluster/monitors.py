"""Which monitors a Prometheus reads."""

from __future__ import annotations

from .objects import Obj, labels_of, name_of, namespace_of, selects


def reads(prometheus: Obj, kind: str, monitor: Obj, namespaces: list[Obj]) -> bool:
    """`kind` is service or pod. With no namespace selector, it looks only in its own."""
    namespace, where = namespace_of(monitor), prometheus["spec"].get(f"{kind}MonitorNamespaceSelector")
    labels = next(
        (labels_of(item) for item in namespaces if name_of(item) == namespace),
        {"kubernetes.io/metadata.name": namespace},
    )
    in_reach = namespace == namespace_of(prometheus) if where is None else selects(where, labels)
    return in_reach and selects(prometheus["spec"].get(f"{kind}MonitorSelector"), labels_of(monitor))
