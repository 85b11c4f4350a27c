"""Start, grow and stop the lab's cluster. All state is on disk, so any process in the sandbox can."""

import json
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

from . import bumping_proxy, cgroups, control_plane, fleet, images, network, outside, processes, registries, sandbox
from .kube import Kube
from .node import SSH_KEY
from .paths import INVENTORY, STATE
from .processes import run, start, until


def up(*nodes):
    """Replace whatever runs with a new cluster of these nodes. Without root, they are simulated."""
    down()
    if sandbox.simulated():
        fleet.launch(nodes)
        return
    STATE.mkdir()
    control_plane.launch()
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", SSH_KEY)
    outside.launch()
    images.build()
    if not all(node.images for node in nodes):
        registries.launch()
        bumping_proxy.launch()
    _write_inventory()
    for node in nodes:
        node.boot()
    control_plane.finish()
    start("operator", sys.executable, "-m", "tests.lab.standins.operator")
    _admit(nodes)


def up_simulated(*nodes, advertised=False):
    """If `advertised`, their GPUs work and are allocatable with no operator."""
    down()
    fleet.launch(nodes, advertised=advertised)


def join(node):
    if fleet.is_up():
        fleet.join(node)
        return
    node.boot()
    _admit([node])


def down():
    if not STATE.exists():
        return
    processes.stop_all()
    network.detach_all()
    for root in filter(os.path.ismount, STATE.glob("nodes/*/root")):
        cgroups.remove([folder / root.parent.name for folder in cgroups.of_this_lab()])
        run("umount", "--lazy", root)
    shutil.rmtree(STATE)


def _admit(nodes):
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda node: node.finish(), nodes))
    kube = Kube()
    for node in nodes:
        until(f"{node.name} to be Ready", lambda node=node: _schedulable(kube.get(f"/api/v1/nodes/{node.name}")))
    for node in (node for node in nodes if node.rke2 == "server"):
        kube.patch(
            f"/api/v1/nodes/{node.name}", {"metadata": {"labels": {"node-role.kubernetes.io/control-plane": "true"}}}
        )
    until("the default service account", lambda: kube.get("/api/v1/namespaces/default/serviceaccounts/default"))
    inventory = json.loads(INVENTORY.read_text())
    for node in nodes:
        group = inventory["all"]["children"]["gpu_nodes" if node.gpus else "cpu_nodes"]
        group["hosts"][node.name] = {"ansible_host": node.address}
    INVENTORY.write_text(json.dumps(inventory, indent=2))


def _schedulable(node):
    return (
        node
        and any(item["type"] == "Ready" and item["status"] == "True" for item in node["status"]["conditions"])
        and not any(taint["key"].startswith("node.kubernetes.io/") for taint in node["spec"].get("taints", []))
    )


def _write_inventory():
    settings = {
        "ansible_user": "ops",
        "ansible_ssh_private_key_file": str(SSH_KEY),
        "ansible_ssh_common_args": "-F /dev/null -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null",
        "ansible_control_path_dir": str(STATE / "ssh"),
        "ansible_ssh_transfer_method": "piped",
        "ansible_pipelining": True,
        "ansible_python_interpreter": "/usr/bin/python3",
    }
    if outside.VERSION != outside.DEFAULT_VERSION:
        settings["gpu_operator_version"] = outside.VERSION
    groups = {name: {"hosts": {}, "vars": settings} for name in ("gpu_nodes", "cpu_nodes")}
    INVENTORY.write_text(json.dumps({"all": {"children": groups}}))
