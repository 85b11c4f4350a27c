"""A step that is left out, or a part that is broken, fails the right host for the right reason."""

from tests.integration.support import BEHIND_PROXY, CONFIG, host_state, policy, revisions, verify_pods
from tests.lab import cluster, outside
from tests.lab.ansible import playbook
from tests.lab.node import Node
from tests.lab.paths import CHART
from tests.lab.processes import run


def own(name, **more):
    return Node(name, driver=True, toolkit=True, **more)


def test_without_the_runtime_step():
    cluster.up(own("gpu-1"), own("gpu-2"))
    assert playbook("site.yml", "--tags", "gpu_runtime", "--limit", "gpu-1", gpu_operator_chart=CHART).changed == 1
    done = playbook("site.yml", "--skip-tags", "gpu_runtime", gpu_operator_chart=CHART)
    assert done.verdicts == {"gpu-1": "passed", "gpu-2": "runtime-not-configured"}, done
    assert (done.code, done.failed_hosts) == (2, ["gpu-2"])
    assert 'no runtime for "nvidia" is configured' in done.stdout

    done = playbook("site.yml", gpu_operator_chart=CHART)
    assert done.verdicts == {"gpu-1": "passed", "gpu-2": "passed"}, done
    assert revisions() == 1


def test_without_the_proxy_and_then_with_one_that_needs_a_password():
    cluster.up(Node("gpu-1", driver=True), Node("gpu-2"))
    done = playbook("site.yml", gpu_operator_chart=CHART)
    assert done.verdicts == {"gpu-1": "passed", "gpu-2": "driver-no-package-access"}, done
    assert (done.code, done.failed_hosts) == (2, ["gpu-2"])

    done = playbook("site.yml", "-vvv", "--diff", "-e", f"@{_secret_settings()}", gpu_operator_chart=CHART)
    assert done.verdicts == {"gpu-1": "passed", "gpu-2": "passed"}, done
    assert policy()["driver"]["secretEnv"] == "gpuops-bringup-proxy"
    everything_but_secrets = run("kubectl", "get", "all,clusterpolicies,configmaps,events", "-A", "-o", "json")
    assert outside.PASSWORD not in done.output + everything_but_secrets


def _secret_settings():
    file = CHART.with_name("secret.yml")
    file.write_text(f"gpu_proxy: {{http: '{outside.PROXY_WITH_PASSWORD}'}}")
    return file


def test_a_gpu_that_computes_wrongly_and_hosts_that_fail_preflight(kube):
    wrong, mismatched, broken = own("gpu-2", gpus=4, wrong_gpu=2), own("gpu-3"), own("gpu-4")
    cluster.up(own("gpu-1"), wrong, mismatched, broken)
    mismatched.sh("sed -i s/580.178.04/590.1.1/ /usr/bin/nvidia-smi")
    broken.write(CONFIG, broken.path(CONFIG).read_text() + "[plugins.\n")
    before = host_state(mismatched), host_state(broken)

    done = playbook("site.yml", **BEHIND_PROXY)
    assert done.verdicts == {
        "gpu-1": "passed",
        "gpu-2": "gpu-wrong-result",
        "gpu-3": "driver-library-mismatch",
        "gpu-4": "runtime-config-invalid",
    }, done
    assert done.failed_hosts == ["gpu-2", "gpu-3", "gpu-4"]
    assert "3 of 4" in done.stdout
    assert "seen: GPU 0000:12:00.0: 1 of 50176 sums are wrong" in done.stdout
    assert "kept off these GPU nodes: gpu-3, gpu-4" in done.stdout
    assert (host_state(mismatched), host_state(broken)) == before
    assert not verify_pods()
