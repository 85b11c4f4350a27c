"""The rows of `make bench`. Each takes a number of nodes and of rounds, and starts its own cluster."""

import json
import re
import sys
import threading
import time

import yaml

from tests.lab import ansible, cluster, fleet, images, outside, sandbox
from tests.lab.ansible import command
from tests.lab.kube import Kube
from tests.lab.paths import CHART, INVENTORY, PROJECT, PROXY, RUN
from tests.lab.processes import run, until

from .measure import in_turn, measure, show

BASELINES = PROJECT / "benchmarks/baselines"
ARCHIVE = outside.WEB / f"nvidia/gpu-operator-{outside.VERSION}.tgz"
SITE = {"gpu_operator_chart": ARCHIVE, "gpu_verify_image": images.VECTORADD}
HELM_SECONDS = 60  # Its default is 300.


def playbook(name, *flags, code=0, **variables):
    return lambda: measure(command(name, *flags, **variables), code)


def task(module, on="localhost", **arguments):
    file = RUN / f"{module}.yml"
    tasks = [{module: arguments, "become": on != "localhost"}]
    file.write_text(json.dumps([{"hosts": on, "gather_facts": False, "tasks": tasks}], default=str))
    return file


def verify_pod(size, rounds):
    """gpu_verify_pod beside baselines/batch.yml."""
    cluster.up_simulated(*fleet.nodes(size), advertised=True)
    INVENTORY.write_text("{}")  # Neither side needs the hosts.
    sides = playbook(task("gpuops.bringup.gpu_verify_pod")), playbook(BASELINES / "batch.yml")
    show(f"gpu_verify_pod, {size} nodes", *in_turn(rounds, *sides))


def verify(size, rounds):
    """The verify playbook beside baselines/per-host.yml, which runs once."""
    cluster.up_simulated(*fleet.nodes(size), advertised=True)
    ours = playbook("gpuops.bringup.verify")
    first, other = ours(), playbook(BASELINES / "per-host.yml", ansible_python_interpreter=sys.executable)()
    show(f"verify, {size} hosts", [first, *(ours() for _ in range(rounds - 1))], [other])


def site(size, rounds):
    """site on simulated nodes beside baselines/site.yml: from nothing, once, and with nothing to change."""
    _site(f"{size} hosts", lambda: cluster.up_simulated(*fleet.nodes(size)), rounds)


def site_real(size, rounds):
    """The same on real nodes, over SSH."""
    if sandbox.simulated():
        print("site on real nodes: left out, since it needs root")
        return
    _site(f"{size} real nodes", lambda: cluster.up(*fleet.nodes(size, gpus=2, driver=True)), rounds)


def _site(where, up, rounds):
    firsts, lags = [], []
    for name in (BASELINES / "site.yml", "site.yml"):
        up()
        proved = _watch_proofs()
        firsts.insert(0, [playbook(name, **SITE)()])
        lags.insert(0, f"{firsts[0][0].ended - max(proved.values()):.1f}")
    show(f"site from nothing, {where}", *firsts, f"ends {' / '.join(lags)} s after the last proof")
    kept = json.loads(run("helm", "get", "values", "gpu-operator", "--namespace=gpu-operator", "--output=json"))
    sides = in_turn(
        rounds, playbook("site.yml", **SITE), playbook(BASELINES / "site.yml", kept_values=kept or {}, **SITE)
    )
    assert len(Kube().items("/api/v1/secrets?labelSelector=owner%3Dhelm")) == 1, "a run added a Helm revision"
    show(f"site, nothing to change, {where}", *sides)
    show(f"ansible.builtin.ping, {where}", *in_turn(1, playbook(task("ansible.builtin.ping", "gpu_nodes"))))


def _watch_proofs():
    """When each pod was first seen with all its containers ended."""
    times = {}

    def follow():
        for _, pod in Kube().follow("/api/v1/pods", fieldSelector="spec.restartPolicy=Never"):
            statuses = pod["status"].get("containerStatuses")
            if statuses and all("terminated" in status["state"] for status in statuses):
                times.setdefault(pod["metadata"]["uid"], time.monotonic())

    threading.Thread(target=follow, daemon=True).start()
    return times


def fault(size, _rounds):
    """An operator image that does not exist: all of site, beside `helm --wait`."""
    machines = fleet.nodes(size)
    cluster.up_simulated(*machines)
    ours = playbook("site.yml", code=2, gpu_operator_values={"operator": {"image": "typo"}}, **SITE)()
    assert "image-pull-failed" in ours.output, ours.output
    cluster.up_simulated(*machines)
    flags = ["--set=operator.image=typo", "--wait", f"--timeout={HELM_SECONDS}s"]
    other = measure(["helm", "install", "gpu-operator", ARCHIVE, *flags], code=1)
    show(f"a fault that cannot heal, {size} hosts", [ours], [other], f"helm's timeout is {HELM_SECONDS} s")


def diagnose(size, rounds):
    """diagnose with no hosts, 20 other pods a node and one node in 20 broken, beside itself at a tenth of the size."""
    sides = []
    for count in (max(size // 10, 1), size):
        broken = installed_fleet(count, others=20 * count, broken=max(count // 20, 1))
        INVENTORY.write_text("{}")
        sides.insert(0, [playbook("gpuops.bringup.diagnose", code=2)() for _ in range(rounds)])
        causes = re.findall(r"^gpu-.*\((\S+)\)$", sides[0][0].output, re.MULTILINE)
        assert len(causes) == len(set(broken.values())), sides[0][0].output
    growth = min(sample.seconds for sample in sides[0]) / min(sample.seconds for sample in sides[1])
    show(f"diagnose, {size} nodes", *sides, f"{growth:.1f} times the time of a tenth")


def installed_fleet(count, others, broken):
    machines, kube = fleet.nodes(count), Kube()
    cluster.up_simulated(*machines)
    fleet.hurry_scheduler()
    run("kubectl", "create", "namespace", "gpu-operator")
    run("kubectl", "label", "namespace", "gpu-operator", "pod-security.kubernetes.io/enforce=privileged")
    run("helm", "install", "gpu-operator", ARCHIVE, "--namespace=gpu-operator")

    def unready():
        time.sleep(count / 500)  # Asking costs the API server time, too.
        sets = kube.items("/apis/apps/v1/daemonsets")
        return len(sets) > 1 and {count - item["status"]["numberReady"] for item in sets}

    until("the operands", lambda: unready() == {0}, seconds=60 + count)
    fleet.crowd(machines, others)
    faults = fleet.break_nodes(machines[:broken])
    until("the faults to show", lambda: max(unready()) >= broken)
    return faults


def others(size, rounds):
    """The other playbooks and modules, with nothing beside them."""
    cluster.up(*fleet.nodes(size, gpus=2))
    proxy = {"gpu_proxy": {"http": PROXY}}

    def row(title, side, times=rounds):
        show(title, *in_turn(times, side))

    row("bare nodes behind a proxy: site --check", playbook("site.yml", "--check", **proxy))
    row("bare nodes behind a proxy: site", playbook("site.yml", **proxy), times=1)
    for name in ("site", "preflight", "verify", "diagnose", "export_values"):
        row(name, playbook(f"gpuops.bringup.{name}", gpu_operator_export_file=RUN / "out.yml", **proxy))
    row("upgrade_driver, nothing to change", playbook("gpuops.bringup.upgrade_driver", **proxy))
    for name in sorted(path.name for path in (PROJECT / "roles").iterdir()):
        play = {"hosts": "gpu_nodes", "gather_facts": False, "roles": [f"gpuops.bringup.{name}"]}
        (RUN / "role.yml").write_text(json.dumps([play]))
        row(f"role {name}", playbook(RUN / "role.yml", **proxy))
    for name in ("ansible.builtin.ping", "gpuops.bringup.nvidia_driver_facts", "gpuops.bringup.gpu_host_conflicts"):
        row(name, playbook(task(name, "gpu_nodes")))
    for name in ("gpu_conflicts", "gpu_diagnosis_info", "gpu_metrics_info"):
        row(name, playbook(task(f"gpuops.bringup.{name}")))
    for keys in (10, 1_000, 10_000):
        labels = {f"key-{number}": "x" for number in range(keys)}
        (RUN / "values.yml").write_text(yaml.safe_dump({"daemonsets": {"labels": labels}}))
        check = task("gpuops.bringup.gpu_operator_values_info", chart=CHART, values_files=[RUN / "values.yml"])
        row(f"gpu_operator_values_info, {keys} keys", playbook(check))
    row("uninstall", playbook("gpuops.bringup.uninstall"), times=1)


def plan(size, rounds):
    """gpu_plan_info on a fleet whose hosts all have the first one's facts."""
    machines = fleet.nodes(size)
    cluster.up_simulated(*machines)
    facts = ansible.module("nvidia_driver_facts", on=machines[0].name)["ansible_facts"]["nvidia"]
    INVENTORY.write_text("{}")
    hosts = [{"name": node.name, "facts": facts} for node in machines]
    side = playbook(task("gpuops.bringup.gpu_plan_info", hosts=hosts, chart=ARCHIVE))
    show(f"gpu_plan_info, {size} nodes", *in_turn(rounds, side))


def large(size, _rounds):
    """site from nothing, and then verify, with every node in the inventory. Each runs once."""
    cluster.up_simulated(*fleet.nodes(size))
    for name in ("site", "verify"):
        show(f"{name}, {size} hosts", [playbook(f"gpuops.bringup.{name}", **SITE)()])


SIZES = {
    verify_pod: (1, 10, 100, 1000),
    verify: (100,),
    site_real: (2,),
    site: (100,),
    fault: (2,),
    diagnose: (1000,),
    plan: (1000,),
    others: (2,),
    large: (1000,),
}
