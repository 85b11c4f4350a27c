"""Simulated nodes behind the real control plane: Node objects, a folder for each host, and one process for all pods."""

import functools
import ipaddress
import json
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor

from . import control_plane, images, outside, processes
from .fleet_pods import FAULT, FAULTS, GPU, OTHERS, REPLICAS, install_driver
from .kube import Kube
from .node import HOST_DRIVER, MODELS, Node
from .paths import DEBIAN, INVENTORY, SOURCE, STATE
from .processes import run, start, until

NETWORK = ipaddress.ip_network("198.18.0.0/15")
_EACH_NODE = {"cpu": "128", "memory": "1Ti", "pods": "110"}
# A host's Python runs in the host's folder as its root, so a module sees nothing of this machine.
_PYTHON = """#!/bin/sh
exec unshare --mount sh -c 'cd "$0" && mount -o bind,ro {debian} debian && mount --bind /dev/null dev/null &&
  exec env -i LANG=C.UTF-8 PATH=/opt/bin:/usr/sbin:/usr/bin chroot . /usr/bin/python3 "$@"' {root} "$@"
"""


def nodes(count, **fields):
    return [Node(f"gpu-{number}", **{"gpus": 8, **fields}) for number in range(1, count + 1)]


def launch(machines, advertised=False):
    STATE.mkdir()
    control_plane.launch()
    outside.launch()
    run("ip", "route", "replace", "local", NETWORK, "dev", "lo")
    INVENTORY.write_text(json.dumps(_inventory()))
    # These nodes send no heartbeats, and a thousand of them need their DaemonSets' pods in less than minutes.
    control_plane.finish("--node-monitor-grace-period=24h", "--kube-api-qps=1000", "--kube-api-burst=1000")
    (STATE / "images.json").write_text(json.dumps([name for names, _ in images.configs() for name in names]))
    start("fleet", sys.executable, "-m", "tests.lab.fleet_simulator")
    join(*machines, advertised=advertised)


def is_up():
    return (STATE / "fleet.pid").exists()


def join(*machines, advertised=False):
    kube = Kube()
    inventory = json.loads(INVENTORY.read_text())
    for node in machines:
        _lay_out(node, advertised)
        group = inventory["all"]["children"]["gpu_nodes" if node.gpus else "cpu_nodes"]
        group["hosts"][node.name] = {"ansible_python_interpreter": str(node.root.with_name("python"))}
    INVENTORY.write_text(json.dumps(inventory, indent=2))
    _each(lambda node: kube.call("POST", "/api/v1/nodes", _object(node, advertised)), machines)
    until("the default service account", lambda: kube.get("/api/v1/namespaces/default/serviceaccounts/default"))
    until("the simulator", lambda: "serving" in (STATE / "fleet.log").read_text())
    names = {node.name for node in machines}
    until(
        "the nodes to be schedulable",
        lambda: (
            not any(
                taint["key"].startswith("node.kubernetes.io/")
                for item in kube.items("/api/v1/nodes")
                if item["metadata"]["name"] in names
                for taint in item["spec"].get("taints", ())
            )
        ),
    )


def set_fault(name, fault):
    """One of `fleet_pods.FAULTS`, or None to repair the node."""
    assert fault is None or fault in FAULTS
    Kube().patch(f"/api/v1/nodes/{name}", {"metadata": {"annotations": {FAULT: fault}}})


def set_slices(name, replicas):
    """Time-slice a node that was advertised from the start."""
    count = len(list(Node(name).path("var/lib/lab/pci").iterdir()))
    Kube().patch(
        f"/api/v1/nodes/{name}", {"metadata": {"labels": {REPLICAS: str(replicas), f"{GPU}.count": str(count)}}}
    )


def break_nodes(machines):
    """Give the nodes of an installed fleet the faults that `diagnose` can see, in turn. Return each node's."""
    kinds = ("driver-build", "no-injection", "plugin-crash", "down")
    faults = {node.name: kinds[index % len(kinds)] for index, node in enumerate(machines)}
    _each(lambda name: set_fault(name, faults[name]), faults)
    return faults


def crowd(machines, count):
    """Other people's running pods, spread over these nodes. The simulator pays them no attention."""
    kube, namespace = Kube(), "/api/v1/namespaces/others"
    kube.call("POST", "/api/v1/namespaces", {"metadata": {"name": "others"}})
    until("its service account", lambda: kube.get(f"{namespace}/serviceaccounts/default"))

    def add(number):
        container = {"name": "main", "image": images.PAUSE, "resources": {"requests": {"cpu": "100m"}}}
        spec = {"nodeName": machines[number % len(machines)].name, "containers": [container]}
        metadata = {"name": f"work-{number}", "labels": {OTHERS: "true"}}
        kube.call("POST", f"{namespace}/pods", {"metadata": metadata, "spec": spec})
        kube.patch(f"{namespace}/pods/work-{number}/status", {"status": {"phase": "Running"}})

    _each(add, range(count))


def hurry_scheduler(pods_a_second=1000):
    """For setting a large fleet up. Its default, which every measurement must have, is 50."""
    processes.stop("scheduler")
    control_plane.start_scheduler(f"--kube-api-qps={pods_a_second}", f"--kube-api-burst={2 * pods_a_second}")


def _each(work, items):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, items))


def _inventory():
    settings = {
        "ansible_connection": "local",
        "ansible_become": False,
        "ansible_pipelining": True,
        "gpu_runtime_set_proxy": False,  # No runtime runs there.
    }
    if outside.VERSION != outside.DEFAULT_VERSION:
        settings["gpu_operator_version"] = outside.VERSION
    return {"all": {"children": {name: {"hosts": {}, "vars": settings} for name in ("gpu_nodes", "cpu_nodes")}}}


def _object(node, advertised):
    key, _, rest = node.taint.partition("=")
    taints = [dict(zip(("key", "value", "effect"), (key, *rest.split(":")), strict=True))] if node.taint else []
    labels = {"kubernetes.io/hostname": node.name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
    resources = dict(_EACH_NODE)
    if advertised and node.gpus:
        labels[f"{GPU}.present"], resources[GPU] = "true", str(node.gpus)
    status = {
        "capacity": resources,
        "allocatable": resources,
        "conditions": [{"type": "Ready", "status": "True", "reason": "KubeletReady"}],
        "addresses": [
            {"type": "InternalIP", "address": str(NETWORK[node.number])},
            {"type": "Hostname", "address": node.name},
        ],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": 10250}},
        "nodeInfo": {
            "machineID": node.path("etc/machine-id").read_text().strip(),
            "architecture": "amd64",
            "operatingSystem": "linux",
            "osImage": "Ubuntu 24.04 LTS",
            "kernelVersion": "6.8.0-45-generic",
            "kubeletVersion": "v1.34.3",
            "containerRuntimeVersion": "containerd://1.6.20",
        },
    }
    return {"metadata": {"name": node.name, "labels": labels}, "spec": {"taints": taints}, "status": status}


def _lay_out(node, advertised):
    for folder in ("debian", "usr", "proc", "tmp", "var/lib/lab/pci", "sys/bus/pci", "opt/bin"):
        node.path(folder).mkdir(parents=True)
    for folder in ("bin", "sbin", "lib", "lib64"):
        node.path(folder).symlink_to(f"usr/{folder}")
        node.path(f"usr/{folder}").symlink_to(f"/debian/usr/{folder}")
    node.path("sys/bus/pci/devices").symlink_to("../../../var/lib/lab/pci")
    for name in ("os-release", "passwd", "group", "containerd/config.toml"):
        node.write(f"etc/{name}", _read(f"rootfs/etc/{name}"))
    node.write("etc/machine-id", f"{uuid.uuid4().hex}\n")
    node.write("dev/null", "")
    device, model, memory = MODELS[node.model]
    for index in range(node.gpus):
        address = f"0000:{0x10 + index:02x}:00.0"
        card = f"UUID=GPU-{uuid.uuid4()}\nINDEX={index}\nBUS=0000{address.upper()}\nNAME='{model}'\nMEMORY='{memory}'"
        files = {"vendor": "0x10de", "device": device, "class": "0x030200"}
        for name, text in {**files, "card": f"{card}\nERROR={int(index == node.wrong_gpu)}"}.items():
            node.write(f"var/lib/lab/pci/{address}/{name}", f"{text}\n")
    if node.driver or advertised:
        install_driver(node, HOST_DRIVER, "opt/bin")
    if advertised:
        node.write("var/lib/lab/advertised", "")
    python = node.root.with_name("python")
    python.write_text(_PYTHON.format(debian=DEBIAN, root=node.root))
    python.chmod(0o755)


@functools.cache
def _read(name):
    return (SOURCE / name).read_text()
