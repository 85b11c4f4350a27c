"""`make bench`: time whole ansible-playbook processes on the lab."""

import statistics

import yaml

from tests.lab import cluster
from tests.lab.ansible import play, playbook
from tests.lab.kube import Kube
from tests.lab.node import Node
from tests.lab.paths import CHART, PROXY, RUN

SETTINGS = {"gpu_proxy": {"http": PROXY}}
FLEET = 1000


def measure(title, start, times=3):
    runs = [start() for _ in range(times)]
    if any(run.code for run in runs):
        raise SystemExit(next(run for run in runs if run.code).output)
    tasks = {(record["action"], record["task"]): record["seconds"] for record in runs[-1].records}
    slowest = sorted(tasks.items(), key=lambda item: -item[1])[:3]
    details = ", ".join(f"{action} {seconds:.1f}" for (action, _), seconds in slowest)
    print(f"{title:<44}{statistics.median(run.seconds for run in runs):6.1f} s   {details}", flush=True)
    return runs[-1]


def fleet(facts):
    """Node objects with no kubelet behind them, which is all that planning reads."""
    kube = Kube()
    model = kube.get("/api/v1/nodes/gpu-1")
    names = [f"fleet-{number}" for number in range(FLEET)]
    for name in names:
        metadata = {"name": name, "labels": {"kubernetes.io/hostname": name}}
        kube.call("POST", "/api/v1/nodes", {"metadata": metadata, "status": {**model["status"], "addresses": []}})
    return [{"name": name, "facts": facts} for name in names]


def main():
    print(f"{'':<44}  median   slowest tasks")
    for kind, own in (("bare nodes", False), ("host driver", True)):
        cluster.up(*(Node(name, driver=own, toolkit=own) for name in ("gpu-1", "gpu-2")))
        measure(f"{kind}: site --check", lambda: playbook("site.yml", "--check", **SETTINGS))
        measure(f"{kind}: site, first run", lambda: playbook(**SETTINGS), times=1)
        last = measure(f"{kind}: site, nothing to change", lambda: playbook(**SETTINGS))
    measure("preflight", lambda: playbook("gpuops.bringup.preflight", **SETTINGS))
    measure("verify", lambda: playbook("gpuops.bringup.verify"))
    measure("ansible.builtin.ping, for scale", lambda: play({"tasks": [{"ping": {}, "become": True}]}))
    measure(
        "nvidia_driver_facts", lambda: play({"tasks": [{"gpuops.bringup.nvidia_driver_facts": {}, "become": True}]})
    )
    measure("export_values", lambda: playbook("gpuops.bringup.export_values", gpu_operator_export_file=RUN / "out.yml"))
    for keys in (10, 1_000, 10_000):
        (RUN / "values.yml").write_text(
            yaml.safe_dump({"daemonsets": {"labels": {f"key-{n}": "x" for n in range(keys)}}})
        )
        check = {"gpuops.bringup.gpu_operator_values_info": {"chart": CHART, "values_files": [RUN / "values.yml"]}}
        measure(
            f"gpu_operator_values_info, {keys} keys", lambda check=check: play({"hosts": "localhost", "tasks": [check]})
        )
    hosts = fleet(last.result("nvidia_driver_facts")["ansible_facts"]["nvidia"])
    task = {"gpuops.bringup.gpu_plan_info": {"hosts": hosts}}
    measure(f"gpu_plan_info, {FLEET} nodes", lambda: play({"hosts": "localhost", "tasks": [task]}))


main()
