"""Two stories of GPUs that did not work, from the first symptom to the fix."""

import re
import textwrap

import yaml

from tests.integration.support import BEHIND_PROXY, apply, await_diagnosis, codes, diagnose, workload
from tests.lab import cluster, images
from tests.lab.ansible import module, playbook
from tests.lab.node import Node
from tests.lab.processes import run, until
from tests.lab.standins import operands, v1_8

ONE_GPU = {"resources": {"limits": {"nvidia.com/gpu": 1}}}
REGISTRATION = "Got registration request"


def start(name, container=None):
    apply(workload(name, images.VECTORADD, "Pod", container, {"restartPolicy": "Never"}))


def await_phase(name, phase):
    until(f"{name} to be {phase}", lambda: run("kubectl", "get", "pod", name, "-o=jsonpath={.status.phase}") == phase)


def printed(done, title):
    return textwrap.dedent(re.search(rf"{title}.*:\n((  .*\n)+)", done.stdout)[1])


def test_works_in_docker_but_not_in_kubernetes():
    cluster.up(Node("gpu-1", driver=True, toolkit=True, taint="team=ml:NoSchedule"), Node("cpu-2", gpus=0))
    run("kubectl", "label", "namespace", "kube-system", "pod-security.kubernetes.io/enforce=privileged")
    plugin = operands.standalone_plugin()
    plugin["spec"]["template"]["spec"]["tolerations"] = [{"operator": "Exists"}]
    apply(plugin)

    start("no-request")
    await_phase("no-request", "Failed")
    done = await_diagnosis([(None, "pod-requests-no-gpu")], gpu_diagnose_pod="default/no-request")
    assert "resources.limits: {nvidia.com/gpu: 1}" in done.stdout

    start("pending", ONE_GPU)
    causes = [("gpu-1", "runtime-not-injecting"), (None, "gpus-not-allocatable")]
    done = await_diagnosis(causes, gpu_diagnose_pod="pending")
    assert "could not load NVML library" in done.stdout
    assert "container_toolkit_config with set_as_default" in done.stdout

    assert module("container_toolkit_config", on="gpu-1", set_as_default=True)["changed"]
    run("kubectl", "delete", "pods", "--all", "--namespace=kube-system")
    await_diagnosis([])
    await_diagnosis([(None, "pod-taint-not-tolerated")], gpu_diagnose_pod="pending")

    done = playbook("gpuops.bringup.verify")
    run("kubectl", "apply", "-f", "-", input=printed(done, "A pod that gets a GPU"))
    await_phase("vectoradd", "Succeeded")
    assert "Test PASSED" in run("kubectl", "logs", "vectoradd")
    done, _ = diagnose(gpu_diagnose_pod="vectoradd")
    assert (done.code, codes(done.result("gpu_diagnosis_info"))) == (0, ["pod-completed"])


def test_capacity_one_and_nothing_runs(kube, tmp_path):
    node = Node("gpu-1", gpus=1, driver=True)
    cluster.up(node)

    def amounts():
        status = kube.get("/api/v1/nodes/gpu-1")["status"]
        return [status[field].get("nvidia.com/gpu") for field in ("capacity", "allocatable")]

    node.sh(
        'systemd-run -u once -pDefaultDependencies=no -E "GPUS=$(nvidia-smi -L)" python3 /opt/standins/device_plugin.py'
    )
    until("a plugin of earlier days", lambda: amounts() == ["1", "1"])
    node.sh("systemctl stop once")
    until("its capacity alone", lambda: amounts() == ["1", "0"])
    v1_8.install(node)
    start("jupyter", ONE_GPU)

    done = await_diagnosis([("gpu-1", "runtime-not-injecting")])
    assert "operator v1.8 configures docker" in done.stdout
    assert "also explains: 3 pods waiting in Init:0/1" in done.stdout
    about_pod, causes = diagnose(gpu_diagnose_pod="jupyter")
    assert causes == [("gpu-1", "runtime-not-injecting"), (None, "gpus-not-allocatable")]
    assert "Insufficient nvidia.com/gpu" in about_pod.stdout
    assert playbook(**BEHIND_PROXY).verdicts == {"gpu-1": "operator-too-old"}

    *steps, last = re.findall(r"\d\. `(.*?)`", done.stdout)
    for step in steps:
        run(*step.split(), cwd=tmp_path)
    exported = tmp_path / "gpu-operator-values.yml"
    assert yaml.safe_load(exported.read_text())["driver"] == {"enabled": False}
    done = playbook(last.split()[1], **BEHIND_PROXY)
    assert done.verdicts["gpu-1"] in ("passed", "gpus-busy"), done.output  # The waiting pod may be the faster.
    await_phase("jupyter", "Succeeded")
    done = playbook("gpuops.bringup.verify")
    assert done.verdicts == {"gpu-1": "passed"}, done
    profile = yaml.safe_load(printed(done, "The same for JupyterHub"))
    assert profile["singleuser"]["profileList"][0]["kubespawner_override"] == {
        "extra_resource_limits": {"nvidia.com/gpu": "1"},
        "extra_pod_config": {"runtimeClassName": "nvidia"},
    }

    # The plugin of earlier days comes back as a unit. When it goes, the kubelet drops the operator's too.
    program = "/usr/bin/nvidia-device-plugin"
    settings = 'GPUS="$(nvidia-smi -L)" DEVICE_LIST_STRATEGY=envvar'
    node.write(program, f"#!/bin/sh\n{settings} exec python3 /opt/standins/device_plugin.py\n")
    node.write("/etc/systemd/system/old.service", f"[Unit]\nDefaultDependencies=no\n[Service]\nExecStart={program}\n")
    registrations = node.path("var/log/kubelet.log").read_text().count(REGISTRATION)
    node.sh(f"chmod +x {program}; systemctl start old")
    until("it to register", lambda: node.path("var/log/kubelet.log").read_text().count(REGISTRATION) > registrations)
    done = playbook(gpu_operator_wait_timeout=40, gpu_verify_timeout=40, **BEHIND_PROXY)
    assert (done.verdicts, node.sh("systemctl is-active old; true")) == ({"gpu-1": "passed"}, "inactive\n"), done
    assert "plugin-restarted" in done.stdout
