"""Faults on the nodes, in the middle of a run."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.integration import faults
from tests.integration.faults import NODES, PASSED, SETTINGS, assert_clear, assert_converges, only_in_full, site, some
from tests.integration.support import CONFIG
from tests.lab import cluster, fleet, processes
from tests.lab.ansible import command
from tests.lab.faulty_api import FaultyApi
from tests.lab.kube import Kube
from tests.lab.node import Node
from tests.lab.paths import PROJECT, RUN

REAL = [Node(name, driver=True, toolkit=True) for name in ("gpu-1", "gpu-2")]
MOMENTS = {"the wait": "/daemonsets?watch", "verification": "/pods$"}


def site_with(moment, blow, **variables):
    """The blow comes when the run makes this request."""
    struck = []

    def rule(request):
        if not struck and moment in f"{request.path}$":
            struck.append(blow())

    with FaultyApi(rule) as api:
        done = site(gpu_kubeconfig=api.kubeconfig, **variables)
    assert struck
    assert_clear(done)
    return done


def only_gpu_1_failed(done, nodes):
    assert (done.code, done.failed_hosts) == (2, ["gpu-1"]), done
    assert [done.verdicts[node.name] for node in nodes[1:]] == ["passed"] * len(nodes[1:]), done
    return done.verdicts["gpu-1"]


@pytest.mark.simulated
@pytest.mark.parametrize("moment", some(MOMENTS, 1))
def test_a_node_is_deleted(moment):
    faults.fresh()
    done = site_with(MOMENTS[moment], lambda: Kube().call("DELETE", "/api/v1/nodes/gpu-1"))
    assert only_gpu_1_failed(done, NODES) == "node-not-found", done
    assert site("--limit=!gpu-1").code == 0
    faults.assert_tidy()


@only_in_full
@pytest.mark.simulated
@pytest.mark.parametrize("moment", MOMENTS)
def test_a_node_goes_silent(moment):
    faults.fresh()
    fleet.set_fault("gpu-1", "hang" if moment == "verification" else "driver-build")  # So that it is not done by then.
    short = {"gpu_operator_wait_timeout": 20, "gpu_verify_timeout": 20}
    done = site_with(MOMENTS[moment], lambda: fleet.set_fault("gpu-1", "down"), **short)
    cause = only_gpu_1_failed(done, NODES)
    fleet.set_fault("gpu-1", None)
    assert_converges()
    assert cause == "node-not-ready", done


@only_in_full
@pytest.mark.simulated
def test_the_first_host_is_unreachable():
    faults.fresh()
    ssh = {"ansible_connection": "ssh", "ansible_host": "127.0.0.1", "ansible_port": 1}
    (RUN / "unreachable.json").write_text(json.dumps({"gpu_nodes": {"hosts": {"gpu-1": ssh}}}))
    done = site("-i", RUN / "unreachable.json")
    assert_clear(done)
    assert done.verdicts == {**PASSED, "gpu-1": "host-unreachable"}, done
    assert_converges()


def assert_real_nodes_converge():
    assert_converges(REAL)
    for node in REAL:
        assert "# Site settings, which bring-up has to keep." in node.path(CONFIG).read_text()
        assert not list(node.path("etc/containerd").glob("*.tmp"))
        assert not list(node.path("etc/containerd").glob(".*.tmp"))


@only_in_full
def test_a_full_disk_and_a_runtime_that_stays_down_fail_their_hosts_only():
    full, down = REAL
    faults.fresh(REAL, cluster.up)
    original = full.path(CONFIG).read_text()
    full.sh(f"cp {CONFIG} /tmp; mount -t tmpfs -o size=64k small /etc/containerd; cp /tmp/config.toml {CONFIG}")
    full.sh("cat /dev/zero >/etc/containerd/filler; true")
    drop_in = "/etc/systemd/system/containerd.service.d/down.conf"
    down.write(drop_in, "[Service]\nRestart=no\nExecStartPre=/bin/false\n")
    down.sh("systemctl daemon-reload")
    done = site()
    assert_clear(done)
    assert done.verdicts == {"gpu-1": "runtime-config-failed", "gpu-2": "runtime-down"}, done
    assert "No space left on device" in done.stdout
    assert (full.sh(f"cat {CONFIG}"), down.path(CONFIG).read_text()) == (original, original)
    assert full.sh("ls -A /etc/containerd").split() == ["config.toml", "filler"]
    full.sh("umount /etc/containerd")
    down.sh(f"rm {drop_in}; systemctl daemon-reload; systemctl start containerd kubelet")
    assert_real_nodes_converge()


@only_in_full
@pytest.mark.parametrize("moment", MOMENTS)
def test_a_node_reboots(moment):
    faults.fresh(REAL, cluster.up)
    with ThreadPoolExecutor() as pool:

        def power_off():
            processes.stop("gpu-1")
            return pool.submit(REAL[0].power_on)

        done = site_with(MOMENTS[moment], power_off)
    assert done.verdicts["gpu-2"] == "passed", done
    assert_real_nodes_converge()


@only_in_full
def test_a_host_stops_answering_before_its_runtime_is_configured():
    faults.fresh(REAL, cluster.up)
    done = site_with("/version", lambda: REAL[0].sh("systemctl kill ssh; systemctl stop ssh"))
    assert done.verdicts == {"gpu-1": "host-unreachable", "gpu-2": "passed"}, done
    REAL[0].sh("systemctl start ssh")
    assert_real_nodes_converge()


@only_in_full
def test_a_host_module_is_killed_while_it_writes_and_restarts():
    """Each blow leaves the next run more to pick up."""
    node = REAL[0]
    faults.fresh(REAL, cluster.up)
    for sign in (".config.toml.*.tmp", ".config.toml.gpuops-bringup"):
        process = subprocess.Popen(command("site.yml", **SETTINGS), cwd=PROJECT, stdin=subprocess.DEVNULL)
        node.sh(
            f"cd /etc/containerd; timeout 60 sh -c 'until set -- {sign}; [ -e $1 ]; do :; done' || exit; "
            "systemctl kill --signal=KILL ssh; systemctl restart ssh"
        )
        for pid in faults.family(process.pid):
            subprocess.run(["sh", "-c", f"kill -9 {pid}"], check=False)
        process.wait()
    assert_real_nodes_converge()
