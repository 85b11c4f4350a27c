"""What a Node tells of a host that is not visited."""

from __future__ import annotations

import re

from .._cluster import nodes
from .._cluster.objects import Obj, labels_of
from .._host.model import HOST, NONE, Driver, HostFacts, Runtime, Toolkit
from .._release.operands import DRIVER


def facts_of(node: Obj, *, has_operator: bool) -> HostFacts:
    """GPUs that are served with no operator show a host driver. The toolkit is left to the operator."""
    labels, info = labels_of(node), node["status"]["nodeInfo"]
    own = labels.get(DRIVER.label) == "pre-installed" or (nodes.allocatable(node) and not has_operator)
    named = re.search(r"\+(rke2|k3s|k0s)", info.get("kubeletVersion", ""))
    platform = named[1] if named else "microk8s" if "microk8s.io/cluster" in labels else "standard"
    ubuntu = re.match(r"Ubuntu (\d+\.\d+)", info.get("osImage", ""))
    system = nodes.os_tag(node) or (f"ubuntu{ubuntu[1]}" if ubuntu else None)
    return HostFacts([], Driver(HOST if own else NONE), Toolkit(), Runtime(), platform, system, [])
