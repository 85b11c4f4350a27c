"""Which pods are at stake, on which nodes, and in which changes of the release."""

import pytest

from plugins.module_utils._cluster import hosts, workloads
from plugins.module_utils._cluster.api import ApiError
from plugins.module_utils._release.disruption import Side, causes
from plugins.module_utils._values.tree import merge, nest
from tests.unit.builders import node

CLAIM = {"resourceClaims": [{"name": "gpu", "resourceClaimName": "mine"}]}
TEMPLATE = {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "one"}]}
GPU, NIC = {"driver": "gpu.nvidia.com"}, {"driver": "dra.net"}


class Cluster:
    """Answers lists with one pod, and its claim with these devices. With no devices, claims may not be listed."""

    def __init__(self, pod, devices):
        self.pod, self.devices = pod, devices

    def list(self, query):
        if query.resource.kind == "Pod":
            return [self.pod]
        if self.devices is None:
            raise ApiError(403, "forbidden", "server")
        status = {"allocation": {"devices": {"results": self.devices}}}
        return [{"metadata": {"namespace": "team", "name": "mine"}, "status": status}]


def limits(name, amount="1"):
    return {"containers": [{"resources": {"limits": {name: amount}}}]}


def visible(value):
    return {"containers": [{"env": [{"name": "NVIDIA_VISIBLE_DEVICES", "value": value}]}]}


@pytest.mark.parametrize(
    ("spec", "owner", "devices", "at_stake"),
    [
        ({}, "Job", None, False),
        (limits("nvidia.com/gpu"), "DaemonSet", None, True),
        (limits("nvidia.com/gpu", "0"), "Job", None, False),
        (limits("nvidia.com/mig-1g.10gb"), "Job", None, True),
        (limits("nvidia.com/GH100_H100_SXM5_80GB"), "VirtualMachineInstance", None, True),
        (limits("nvidia.com/hostdev"), "Job", None, False),
        (limits("deviceclass.resource.kubernetes.io/gpu.nvidia.com"), "Job", None, True),
        (CLAIM, "Job", [GPU], True),
        (TEMPLATE, "Job", [NIC, GPU], True),
        (TEMPLATE, "Job", [NIC], False),
        (CLAIM, "DaemonSet", [{**GPU, "adminAccess": True}], False),
        (CLAIM, "Job", None, True),
        (visible("all"), "Job", None, True),
        (visible("all"), "DaemonSet", None, False),
        ({"runtimeClassName": "nvidia"}, "Job", None, True),
        ({"runtimeClassName": "nvidia", **visible("void")}, "Job", None, False),
    ],
)
def test_which_pods_use_a_gpu(spec, owner, devices, at_stake):
    pod = {
        "metadata": {"namespace": "team", "name": "job", "ownerReferences": [{"kind": owner}]},
        "spec": {"nodeName": "gpu-1", "containers": [{}], **spec},
        "status": {"resourceClaimStatuses": [{"name": "gpu", "resourceClaimName": "mine"}]},
    }
    assert workloads.gpu_pods_on(Cluster(pod, devices), ["gpu-1"]) == [pod] * at_stake


def plugin(default="any", **texts):
    return nest("devicePlugin.config", {"create": True, "name": "sharing", "default": default, "data": texts})


PLAIN = "version: v1\n"
SLICED = PLAIN + "sharing: {timeSlicing: {resources: [{name: nvidia.com/gpu, replicas: 4}]}}\n"
RENAMED = SLICED.replace("{resources", "{renameByDefault: true, resources")
SANDBOXES = nest("sandboxWorkloads.enabled", True)
FLEET = {
    "a": node("a", {"nvidia.com/gpu.deploy.driver": "true"}),
    "b": node("b", {"nvidia.com/device-plugin.config": "own", "nvidia.com/gpu.workload.config": "container"}),
}


@pytest.mark.parametrize(
    ("old", "new", "hit"),
    [
        ({}, nest("dcgmExporter.hostNetwork", True), ""),
        ({}, nest("driver.version", "580"), "a"),
        ({}, plugin(any=RENAMED, own=PLAIN), "a"),
        ({}, plugin(any=PLAIN, own=SLICED), "b"),
        (plugin(any=SLICED, own=PLAIN), plugin(any=RENAMED, own=PLAIN), "a"),
        (plugin(any=SLICED, own=PLAIN), plugin(any=f"# Why\n{SLICED}", own=PLAIN, unused=RENAMED), ""),
        (plugin(any=RENAMED, own=RENAMED), {}, "ab"),
        ({}, nest("devicePlugin.config.name", "theirs"), "ab"),
        ({}, SANDBOXES, ""),
        (SANDBOXES, merge(SANDBOXES, nest("sandboxWorkloads.defaultWorkload", "vm-passthrough")), "a"),
        ({}, nest("sandboxWorkloads.defaultWorkload", "vm-passthrough"), ""),
        ({}, nest("devicePlugin.enabled", False), "ab"),
        (nest("devicePlugin.enabled", False), {}, ""),
        ({}, nest("toolkit.enabled", False), "ab"),
        ({}, nest("cdi.enabled", True), "ab"),
        ({}, nest("nfd.enabled", False), "ab"),
        ({}, nest("mig.strategy", "mixed"), "ab"),
        (nest("migManager.enabled", False), {}, "ab"),
    ],
)
def test_which_changes_take_gpus_from_which_nodes(old, new, hit):
    found = causes(Side(old, old, []), Side(new, new, []), FLEET)
    assert "".join(sorted(name for names in found.values() for name in names)) == hit


@pytest.mark.parametrize(
    ("inside", "outside", "protected"),
    [
        ({"a": True, "b": False}, {}, "bc"),
        ({"a": False, "b": True}, {}, "ac"),
        ({"a": True, "b": True}, {}, ""),
        ({"a": True}, {"b": False}, "b"),
        ({"a": None}, {}, "abc"),
        ({"a": True}, {"no-such-node": False}, "bc"),
    ],
)
def test_each_host_speaks_for_its_own_node(inside, outside, protected):
    blank = dict.fromkeys(("node_name", "address", "facts", "unreachable", "expect", "keep", "verify", "proxy"))
    entries = [
        {
            **blank,
            "name": name,
            "allow_disruption": allows,
            "in_run": name in inside,
            "active": True,
            "ssh": True,
            "set_proxy": True,
        }
        for name, allows in {**inside, **outside}.items()
    ]
    consent = hosts.consent(entries, [node(name) for name in "abc"], default=False)
    assert "".join(consent.protected("abc")) == protected
