"""A node with no images, behind a proxy that wants a password and re-signs TLS."""

import json
from urllib.parse import quote

import pytest

from tests.integration.support import apply, codes, policy, workload
from tests.lab import cluster, outside, registries
from tests.lab.ansible import module, playbook
from tests.lab.bumping_proxy import ADDRESS, LOGINS, PROXY_CA
from tests.lab.images import PAUSE
from tests.lab.node import Node
from tests.lab.paths import CA, CHART, PROXY_ADDRESS
from tests.lab.processes import run

NODE = Node("gpu-1", images=False)


@pytest.fixture(scope="module", autouse=True)
def _cluster():
    cluster.up(NODE)
    NODE.write("etc/ssl/certs/mirror.crt", CA.read_text())
    apply(workload("elsewhere", f"{registries.MIRROR}/team/other:1", "Pod", pod={"nodeSelector": {"pool": "none"}}))


def url(user):
    return f"http://{user}:{LOGINS[user]}@{ADDRESS}"


def test_the_chart_needs_the_password_and_the_ca():
    for proxy, fix in (
        ({"https": url("plain")}, "ca_file"),
        ({"https": f"http://a:b@{ADDRESS}", "ca_file": PROXY_CA}, "password"),
    ):
        result = module("gpu_operator_values_info", proxy=proxy, version=outside.VERSION)
        assert codes(result) == ["chart-unavailable"]
        assert fix in result["findings"][0]["fix"]


def test_images_need_the_ca():
    done = playbook(gpu_proxy={"https": url("plain")}, gpu_operator_chart=CHART)
    assert done.verdicts == {"gpu-1": "image-pull-failed"}, done
    assert "x509" in done.stdout


@pytest.mark.parametrize("user", LOGINS)
def test_a_password_shows_nowhere_and_spoils_nothing(tmp_path, user):
    (tmp_path / "secret.json").write_text(json.dumps({"gpu_proxy": {"https": url(user), "ca_file": str(PROXY_CA)}}))
    done = playbook("site.yml", "-vvv", "--diff", "-e", f"@{tmp_path}/secret.json", gpu_operator_chart=CHART)
    assert done.verdicts == {"gpu-1": "passed"}, done
    assert policy()["driver"]["secretEnv"] == "gpuops-bringup-proxy"
    assert f"https_proxy=http://{user}:********@{ADDRESS}" in done.stdout
    assert done.result("nvidia_driver_facts")["ansible_facts"]["nvidia"]["gpus"]
    assert "nvcr.io/nvidia/driver" in json.dumps(done.result("gpu_plan_info")["images"])
    seen = (
        done.output
        + json.dumps(done.records)
        + run("kubectl", "get", "all,clusterpolicies,configmaps,events,leases", "-A", "-o", "json")
    )
    assert not [text for text in (f":{LOGINS[user]}@", f":{quote(LOGINS[user], safe='')}@") if text in seen]


def test_a_registry_that_the_node_reached_by_itself_is_still_reached_directly():
    """The runs above set the proxy, while a pod of the cluster named the mirror."""
    NODE.sh(f"ip route add blackhole {PROXY_ADDRESS}")
    try:
        image = f"{registries.MIRROR}/team/app:1"
        registries.copy(PAUSE, image)
        login = [f"--docker-username={registries.USER}", f"--docker-password={registries.PASSWORD}"]
        run("kubectl", "create", "secret", "docker-registry", "login", f"--docker-server={registries.MIRROR}", *login)
        apply(workload("later", image, "Pod", pod={"imagePullSecrets": [{"name": "login"}]}))
        run("kubectl", "wait", "--for=condition=Ready", "pod/later", "--timeout=20s")
    finally:
        NODE.sh(f"ip route del blackhole {PROXY_ADDRESS}")


def test_the_mirrors_password_is_hidden_from_a_module_that_fails(tmp_path):
    mirror = {"registry": registries.MIRROR, "username": "u", "password": registries.PASSWORD}
    keywords = {"async": 60, "poll": 1}  # As an ordinary module, which reports its invocation.
    result = module("gpu_operator_values_info", "-vvv", keywords=keywords, mirror={**mirror, "typo": 1})
    assert result["failed"]
    assert registries.PASSWORD not in json.dumps(result)
