"""One host with a real Docker beside its containerd: its daemon.json, and what competes with the operator there."""

import json
import random

import pytest

from tests.integration.support import codes, restore_command, workload
from tests.lab import cluster
from tests.lab.ansible import module, playbook
from tests.lab.images import MANUAL_EXPORTER, PAUSE
from tests.lab.node import EXPORTER_UNIT, Node
from tests.lab.paths import CHART, PROJECT, PROXY
from tests.lab.processes import run, until

NODE = Node("gpu-1", driver=True, toolkit=True, exporter=True, docker=True)
DAEMON_JSON = "/etc/docker/daemon.json"
HOST_NETWORK = {"dcgmExporter": {"hostNetwork": True}}
SITES = PROJECT.parent / "shared/cases/runtime/daemon.json"


@pytest.fixture(scope="module", autouse=True)
def _cluster():
    cluster.up(NODE)


def remove(*flags, **arguments):
    return module("gpu_host_conflicts", *flags, on="gpu-1", **arguments)


def exporters():
    found = module("nvidia_driver_facts", on="gpu-1")["ansible_facts"]["nvidia"]["exporters"]
    return [(item["kind"], item["name"], item["holds_port"]) for item in found]


def test_without_root_the_facts_say_what_they_can():
    facts = module("nvidia_driver_facts", on="gpu-1", keywords={"become": False})["ansible_facts"]["nvidia"]
    assert (len(facts["gpus"]), facts["driver"]["source"], facts["runtime"]["name"]) == (2, "host", "containerd")


def test_a_systemd_unit_is_saved_stopped_and_restorable():
    def state():
        return NODE.sh(
            f"systemctl is-active {EXPORTER_UNIT}; ls /etc/systemd/system/multi-user.target.wants; true"
        ).split()

    assert exporters() == [("unit", EXPORTER_UNIT, True)]
    assert remove("--check")["removed"] == [EXPORTER_UNIT]
    assert state() == ["active", EXPORTER_UNIT]
    result = remove()
    assert state() == ["inactive"]
    assert "dcgm-exporter" in NODE.path(f"/var/lib/gpuops-bringup/saved/{EXPORTER_UNIT}").read_text()
    assert not remove()["changed"]
    NODE.sh(restore_command(result["findings"][0]))
    assert state() == ["active", EXPORTER_UNIT]
    assert codes(remove(expect_gone=True)) == ["exporter-came-back"]


def test_what_is_kept_or_unknown_on_the_port_stops_the_host():
    def verdict(**variables):
        done = playbook("gpuops.bringup.preflight", gpu_operator_chart=CHART, **variables)
        return done.verdicts["gpu-1"], done.result("gpu_plan_info")["conflicts"]["hosts"]

    keep = {"gpu_conflicts_keep": ["nvidia-dcgm-exporter"]}
    assert verdict(**keep) == ("unknown", {})
    assert verdict(gpu_operator_values=HOST_NETWORK, **keep)[0] == "port-taken"
    remove()
    NODE.sh("systemd-run --unit=web -p DefaultDependencies=no /usr/bin/busybox httpd -f -p 9400")
    until("the port", lambda: exporters() == [("process", "busybox", True)])
    assert verdict() == ("unknown", {})
    assert verdict(gpu_operator_values=HOST_NETWORK)[0] == "port-taken"
    NODE.sh("systemctl stop web")


def test_a_static_pod_is_moved_away_and_restorable():
    pod = workload("dcgm", MANUAL_EXPORTER, "Pod")
    NODE.write("/etc/kubernetes/manifests/dcgm.json", json.dumps(pod))
    until("the pod", lambda: "dcgm-gpu-1" in run("kubectl", "get", "pods"))
    assert "static pod" in module("gpu_conflicts")["findings"][0]["summary"]
    result = remove()
    assert result["removed"] == ["dcgm.json"]
    until("the pod to go", lambda: "dcgm-gpu-1" not in run("kubectl", "get", "pods"))
    NODE.sh(restore_command(result["findings"][0]))
    assert json.loads(NODE.path("/etc/kubernetes/manifests/dcgm.json").read_text()) == pod
    pod["spec"]["containers"].append({"name": "other", "image": PAUSE})
    NODE.write("/etc/kubernetes/manifests/dcgm.json", json.dumps(pod))
    assert playbook("gpuops.bringup.preflight", gpu_operator_chart=CHART).verdicts == {"gpu-1": "exporter-not-alone"}
    NODE.sh("rm /etc/kubernetes/manifests/dcgm.json")


def containers():
    return sorted(NODE.sh("docker ps --format {{.Names}}").split())


def test_docker_containers_are_stopped_for_good_and_restorable():
    NODE.sh(f"docker run -d --network=host --restart=always --name=metrics {MANUAL_EXPORTER}")
    NODE.sh(f"docker run -d --network=host --rm --name=passing {MANUAL_EXPORTER}")
    NODE.sh(f"docker run -d --network=host --restart=always --name=dcgm-exporter {PAUSE}")
    result = remove()
    assert (sorted(result["removed"]), containers()) == (["metrics", "passing"], ["dcgm-exporter"])
    NODE.sh("systemctl restart docker")
    assert containers() == ["dcgm-exporter"]
    for finding in result["findings"]:
        NODE.sh(restore_command(finding))
    assert containers() == ["dcgm-exporter", "metrics", "passing"]
    assert NODE.sh("docker inspect --format {{.HostConfig.RestartPolicy.Name}} metrics") == "always\n"
    NODE.sh("docker rm --force dcgm-exporter metrics passing")


def configure(*flags, **arguments):
    return module("container_toolkit_config", *flags, on="gpu-1", runtime="docker", **arguments)


def view():
    info = json.loads(NODE.sh("docker info --format '{{json .}}'"))
    return {key: value for key, value in info.items() if key not in ("SystemTime", "NFd", "NGoroutines", "RuncCommit")}


def generated(seed):
    choices = {
        "labels": ["büro=1"],
        "log-driver": "local",
        "live-restore": True,
        "runtimes": {"other": {"path": "/usr/sbin/runc"}},
    }
    chance = random.Random(seed)
    text = json.dumps(dict(chance.sample(sorted(choices.items()), 3)), indent=chance.choice([None, 4, "\t"]))
    return text.replace("\n", "\r\n") if seed % 2 else text


@pytest.mark.parametrize(
    "text",
    [None, generated(1), generated(2), *([SITES.read_text()] if SITES.exists() else [])],
    ids=lambda text: str(len(text or "")),
)
def test_dockers_own_view_differs_only_by_the_nvidia_entry(text):
    NODE.sh(f"rm -f {DAEMON_JSON}")
    if text:
        NODE.write(DAEMON_JSON, text)
    NODE.sh("systemctl reset-failed; systemctl restart docker")
    before, process = view(), NODE.sh("systemctl show --property=MainPID docker")
    assert configure(set_as_default=True)["reloaded"]
    runtimes = {**before["Runtimes"], "nvidia": {"path": "/usr/bin/nvidia-container-runtime"}}
    reloaded = view()
    # Any reload makes Docker 20.10 forget its own two aliases of runc, until it next starts.
    aliases = {name: entry for name, entry in before["Runtimes"].items() if name.startswith("io.containerd.")}
    assert {**reloaded, "Runtimes": {**aliases, **reloaded["Runtimes"]}} == {
        **before,
        "Runtimes": runtimes,
        "DefaultRuntime": "nvidia",
    }
    assert NODE.sh("systemctl show --property=MainPID docker") == process
    assert not configure(set_as_default=True)["changed"]
    assert configure(state="absent")["restarted"]
    assert view() == before
    assert NODE.path(DAEMON_JSON).read_bytes() == text.encode() if text else not NODE.path(DAEMON_JSON).exists()
    assert not configure(state="absent")["changed"]


def test_a_container_outlives_the_reload_and_stops_the_undoing():
    NODE.sh(f"rm -f {DAEMON_JSON}; systemctl reset-failed; systemctl restart docker")
    NODE.sh(f"docker run -d --network=host --name=work {PAUSE}")
    assert configure()["changed"]
    assert "H100" in NODE.sh(
        "docker run --rm --network=host --runtime=nvidia -e NVIDIA_VISIBLE_DEVICES=all "
        f"--entrypoint=nvidia-smi {PAUSE} -L"
    )
    assert (codes(configure(state="absent")), containers()) == (["runtime-restart-disruptive"], ["work"])
    NODE.write(DAEMON_JSON, '{\n"a": 1\n"b": 2}')
    assert "line 3" in configure()["msg"]


def test_docker_gets_the_proxy_unless_that_would_stop_a_container():
    NODE.sh(f"rm {DAEMON_JSON}")
    arguments = {"on": "gpu-1", "runtime": "docker", "proxy": {"https": PROXY}}
    assert codes(module("container_runtime_proxy", **arguments)) == ["runtime-restart-disruptive"]
    NODE.sh("docker rm --force work")
    assert module("container_runtime_proxy", **arguments)["restarted"]
    assert view()["HttpsProxy"] == PROXY
