"""AWX and CI: no kubeconfig, a ServiceAccount of examples/rbac, and results as stats. The tests go in order."""

import json
import shutil
from pathlib import Path

import pytest

from tests.integration.support import BEHIND_PROXY, apply, codes, define, revisions, workload
from tests.lab import cluster, fleet, images, project
from tests.lab.ansible import playbook
from tests.lab.node import Node
from tests.lab.paths import API, CA, CONTROL_PLANE, INVENTORY, RUN
from tests.lab.processes import run, until

pytestmark = pytest.mark.simulated
FOLDER = RUN / "pipeline"
RBAC = FOLDER / "collections/ansible_collections/gpuops/bringup/examples/rbac"
PASSED = {"gpu-1": "passed", "gpu-2": "passed"}
VALUES = {"gfd": {"env": [{"name": "A", "value": "b"}]}}


@pytest.fixture(scope="module", autouse=True)
def _project():
    cluster.up_simulated(*map(Node, PASSED))
    project.install(FOLDER)


def token(level):
    run("kubectl", "apply", "--filename", RBAC / f"{level}.yml")
    return run("kubectl", "create", "token", f"gpu-{level}").strip()


def environment(level):
    """As AWX's credential type for Kubernetes sets it."""
    login = {"K8S_AUTH_HOST": API, "K8S_AUTH_API_KEY": token(level), "K8S_AUTH_SSL_CA_CERT": str(CA)}
    return {**project.environment(FOLDER), "KUBECONFIG": "", "K8S_AUTH_VERIFY_SSL": "True", **login}


def under(level, name, **variables):
    return playbook(f"gpuops.bringup.{name}", cwd=FOLDER, env=environment(level), **BEHIND_PROXY, **variables)


def job(level, name):
    """Run a playbook as AWX does. Return its exit code and its artifacts."""
    import ansible_runner

    (FOLDER / "job.yml").write_text(json.dumps([{"import_playbook": f"gpuops.bringup.{name}"}]))
    shutil.rmtree(FOLDER / "runner", ignore_errors=True)
    (FOLDER / "runner").mkdir()
    settings = environment(level)
    done = ansible_runner.run(
        private_data_dir=str(FOLDER / "runner"),
        project_dir=str(FOLDER),
        playbook="job.yml",
        inventory=str(INVENTORY),
        envvars=settings,
        extravars=BEHIND_PROXY,
    )
    events = list(done.events)
    assert settings["K8S_AUTH_API_KEY"] not in json.dumps(events)
    (end,) = (event for event in events if event["event"] == "playbook_on_stats")
    return done.rc, end["event_data"]["artifact_data"]


def test_ansible_runner_installs_with_k8s_auth_alone_and_gets_the_results():
    apply(workload("dcgm-exporter", images.MANUAL_EXPORTER))
    code, artifacts = job("install", "site")
    assert (code, revisions()) == (0, 1)
    assert {
        host: (item["status"], item["proved"], item["errors"]) for host, item in artifacts["gpu_bringup"].items()
    } == {host: ("passed", 2, []) for host in PASSED}
    assert not run("kubectl", "get", "daemonsets", "--output=name")


def test_a_pods_service_account_reaches_helm():
    files = Path("/var/run/secrets/kubernetes.io/serviceaccount").resolve()
    assert files.is_relative_to(RUN.parent)  # The sandbox's own /run.
    files.mkdir(parents=True)
    (files / "token").write_text(token("install"))
    shutil.copy(CA, files / "ca.crt")
    pod = {"KUBECONFIG": "", "KUBERNETES_SERVICE_HOST": CONTROL_PLANE, "KUBERNETES_SERVICE_PORT": "6443"}
    try:
        done = playbook(
            "gpuops.bringup.site",
            cwd=FOLDER,
            env={**project.environment(FOLDER), **pod},
            gpu_operator_values=VALUES,
            **BEHIND_PROXY,
        )
    finally:
        shutil.rmtree(files)
    assert (done.verdicts, revisions()) == (PASSED, 2), done


def test_verify_passes_under_its_level_and_cannot_install():
    define("monitoring.coreos.com/v1", "Prometheus", "ServiceMonitor", "PodMonitor")
    run("kubectl", "annotate", "nodes", "--all", "gpuops.bringup/proof-")
    done = under("verify", "verify")
    assert (done.verdicts, done.changed) == (PASSED, 1), done  # It wrote each Node's record.
    assert "forbidden" not in done.output
    assert under("verify", "site").code == 2
    assert under("diagnose", "verify").code == 2


def test_diagnose_names_a_cause_under_its_level():
    fleet.set_fault("gpu-2", "plugin-crash")
    try:
        until("the fault", lambda: "CrashLoop" in run("kubectl", "get", "pods", "--all-namespaces"))
        code, artifacts = job("diagnose", "diagnose")
        findings = under("diagnose", "diagnose").result("gpu_diagnosis_info")["findings"]
    finally:
        fleet.set_fault("gpu-2", None)
    causes = [(item["node"], item["code"]) for item in artifacts["gpu_bringup_causes"]]
    assert (code, causes) == (2, [("gpu-2", "plugin-config-invalid")])
    refused = [item["evidence"] for item in findings if item["severity"] == "warning" and not item["node"]]
    assert refused == [["secrets in gpu-operator"]], findings


def test_the_other_playbooks_run_under_the_install_level():
    assert under("install", "export_values").code == 0
    done = under(
        "install",
        "upgrade_driver",
        gpu_operator_driver_version="999.1.1",
        gpu_operator_values=VALUES,
        gpu_operator_wait_timeout=40,
    )
    assert done.verdicts == PASSED, done
    done = under("install", "uninstall", gpu_ssh=False)
    assert (done.code, revisions()) == (0, 0), done
    kept = codes(done.result("gpu_operator_release"))  # It may not see that the namespace is empty.
    assert kept == ["uninstall-kept", "exporter-saved"]
