"""Two servers with RKE2's files and units, and a stand-in that regenerates containerd's config as RKE2 does."""

import itertools
import json
import socket
import subprocess
import threading

import pytest

from tests.integration.support import codes, define, restore_command, workload
from tests.lab import cluster
from tests.lab.ansible import module, play, playbook
from tests.lab.images import MANUAL_EXPORTER
from tests.lab.kube import kubeconfig
from tests.lab.node import Node
from tests.lab.paths import CHART, CONTROL_PLANE, DEBIAN
from tests.lab.processes import run

ONE, TWO = NODES = [Node(name, driver=True, toolkit=True, rke2="server") for name in ("gpu-1", "gpu-2")]
CONFIG = "/var/lib/rancher/rke2/agent/etc/containerd/config.toml"
MANIFEST = "/var/lib/rancher/rke2/server/manifests/dcgm.yaml"
RESTART = "systemctl reset-failed; systemctl restart rke2-server"


@pytest.fixture(scope="module", autouse=True)
def _cluster():
    cluster.up(*NODES)
    define("k3s.cattle.io/v1", "Addon")


def configure(**arguments):
    return play({"become": True, "tasks": [{"gpuops.bringup.container_toolkit_config": arguments}]})


def test_a_template_of_their_own_gets_the_handler_and_loses_it_again():
    template = ONE.path(CONFIG).read_text()
    ONE.write(f"{CONFIG}.tmpl", template)
    result = module("container_toolkit_config", on="gpu-1", set_as_default=True)
    assert (result["restarted"], codes(result)) == (True, ["runtime-default-not-set"])
    assert "/usr/bin/nvidia-container-runtime" in ONE.path(CONFIG).read_text()
    assert not module("container_toolkit_config", on="gpu-1", set_as_default=True)["changed"]
    assert module("container_toolkit_config", on="gpu-1", state="absent")["restarted"]
    assert ONE.path(f"{CONFIG}.tmpl").read_text() == ONE.path(CONFIG).read_text() == template
    ONE.sh(f"rm {CONFIG}.tmpl")


def test_no_server_is_restarted_after_one_that_stays_down():
    for node in NODES:
        node.write("/etc/rancher/rke2/config.yaml", "[")
    done = configure(set_as_default=True)
    assert sorted(codes(done.result("container_toolkit_config", node.name))[0] for node in NODES) == [
        "runtime-down",
        "server-restart-held",
    ]
    assert sorted(node.sh("systemctl is-active rke2-server; true") for node in NODES) == ["active\n", "failed\n"]
    for node in NODES:
        node.sh(f"rm /etc/rancher/rke2/config.yaml; {RESTART}; rm /var/log/rke2.log")


def test_servers_restart_one_at_a_time_and_the_generated_file_is_their_own():
    before = ONE.path(CONFIG).read_text()
    assert configure(set_as_default=True).changed == 2
    events = sorted(
        (float(at), event)
        for node in NODES
        for event, at in map(str.split, node.path("var/log/rke2.log").read_text().splitlines())
    )
    assert [event for _, event in events] == ["down", "up", "down", "up"]
    ONE.sh(RESTART)
    assert 'default_runtime_name = "nvidia"' in ONE.path(CONFIG).read_text()
    assert configure(set_as_default=True).changed == 0
    assert configure(state="absent").changed == 2
    assert ONE.path(CONFIG).read_text() == before


def test_an_api_server_that_is_away_for_a_while_is_waited_for(tmp_path):
    """A relay that drops its first connections stands for a server in mid-restart."""

    def relay(listener):
        for number in itertools.count():
            try:
                connection = listener.accept()[0]
            except OSError:
                return
            with connection:
                if number >= 5:
                    subprocess.Popen(
                        [DEBIAN / "usr/bin/busybox", "nc", CONTROL_PLANE, "6443"], stdin=connection, stdout=connection
                    )

    with socket.create_server((CONTROL_PLANE, 6444)) as listener:
        threading.Thread(target=relay, args=(listener,), daemon=True).start()
        (tmp_path / "config").write_text(kubeconfig(server=f"https://{CONTROL_PLANE}:6444"))
        assert codes(module("gpu_conflicts", kubeconfig=tmp_path / "config")) == ["api-unreachable"]
        assert codes(module("gpu_conflicts", kubeconfig=tmp_path / "config", api_was_up=True)) == []


def test_a_manifest_goes_from_every_server_and_a_failed_install_says_that_metrics_are_down():
    def lay(*items):
        for node in NODES:
            node.write(MANIFEST, "\n---\n".join(json.dumps(item, indent=2) for item in items))

    def site(*flags):
        return playbook(
            "site.yml", *flags, gpu_operator_chart=CHART, gpu_operator_values={"dcgmExporter": {"version": "missing"}}
        )

    exporter = workload("dcgm", MANUAL_EXPORTER)
    lay(exporter)
    ONE.sh(RESTART)
    assert "disable: [dcgm]" in site("--limit", "gpu-1").stdout
    lay(exporter, workload("other", "other", "Deployment"))
    assert set(site().verdicts.values()) == {"exporter-not-alone"}

    lay(exporter)
    done = site()
    assert set(done.verdicts.values()) == {"image-pull-failed"}, done
    assert "GPU metrics are down" in done.stdout
    TWO.sh(RESTART)
    assert not run("kubectl", "get", "daemonsets,addons", "--ignore-not-found")
    ONE.sh(f"{restore_command(done.result('gpu_host_conflicts', 'gpu-1')['findings'][0])}; {RESTART}")
    assert "dcgm" in run("kubectl", "get", "daemonsets")
