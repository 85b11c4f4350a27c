"""A fleet in which one host differs. The tests share a cluster, and go in order."""

import json
from xml.etree import ElementTree

import pytest

from plugins.plugin_utils._variables import CLUSTER, variables
from tests.integration.support import (
    apply,
    cluster_state,
    codes,
    end_gpu_job,
    policy,
    revisions,
    start_gpu_job,
    workload,
)
from tests.lab import cluster
from tests.lab.ansible import play, playbook
from tests.lab.images import PAUSE, SILENT
from tests.lab.kube import Kube
from tests.lab.node import Node
from tests.lab.outside import NEXT_DRIVER
from tests.lab.paths import CHART, PROXY, RUN
from tests.lab.processes import run, until
from tests.variables import another_value

pytestmark = pytest.mark.simulated
NODES = [Node("gpu-1"), Node("gpu-2")]
BOTH = [node.name for node in NODES]
PHASES = [{"import_role": {"name": f"gpuops.bringup.gpu_{name}"}} for name in ("runtime", "operator", "report")]
ONLY_THE_FIRST_ALLOWS = {"gpu-1": {"gpu_allow_disruption": True}, "gpu-2": {"gpu_allow_disruption": False}}


@pytest.fixture(scope="module", autouse=True)
def _cluster():
    cluster.up_simulated(*NODES)


def having(hosts):
    """The flags that give each of these hosts its own variables."""
    (RUN / "own.yml").write_text(json.dumps({"all": {"vars": {"gpu_operator_chart": str(CHART)}, "hosts": hosts}}))
    return "-i", RUN / "own.yml"


def test_every_variable_of_the_cluster_is_checked_on_every_host():
    shared = [item for item in variables().values() if item.scope == CLUSTER and not item.shared]
    odd = {item.name: another_value(item) for item in shared}
    before = cluster_state()
    done = playbook("site.yml", *having({"gpu-2": odd}))
    summaries = [finding["summary"] for finding in done.result("gpu_plan_info")["findings"]]
    assert [name for name in odd if not any(f" {name}," in text for text in summaries)] == [], done
    assert (done.verdicts, cluster_state()) == (dict.fromkeys(BOTH, "settings-differ"), before)


@pytest.mark.parametrize(
    ("own", "code", "text"),
    [
        ({"gpu_operator_values": {"mig": {"strategy": "mixed"}}}, "settings-differ", "another value on gpu-2"),
        ({"gpu_allow_disruption": "never"}, "options-invalid", "must be true or false (on gpu-2)"),
    ],
)
def test_under_serial_a_later_hosts_settings_stop_the_first_batch(own, code, text):
    done = play({"serial": 1, "tasks": PHASES}, *having({"gpu-2": own}))
    assert (done.verdicts, revisions()) == ({"gpu-1": code}, 0), done
    assert text in done.output


def test_a_setting_that_cannot_be_read_on_one_host_stops_all():
    done = playbook("site.yml", *having({"gpu-2": {"gpu_conflicts_keep": ["{{ unset }}"]}}))
    assert (done.verdicts, revisions()) == (dict.fromkeys(BOTH, "options-invalid"), 0), done
    assert "'unset' is undefined (on gpu-2)" in done.stdout


def test_under_serial_the_plans_of_a_check_are_those_of_the_whole_run():
    from_facts = {"gpu-2": {"gpu_node_name": "{{ found }}"}}  # Not known before its own batch.
    tasks = [{"set_fact": {"found": "{{ inventory_hostname }}"}}, *PHASES]
    done = play({"serial": 1, "tasks": tasks}, "--check", "--diff", *having(from_facts))
    first, second = (
        " | ".join(f"{step['host']}: {step['action']}" for step in item["result"]["changes"])
        for item in done.records
        if item["action"] == "gpu_plan_info"
    )
    assert ("install the release" in first, "keep the operator off gpu-2" in first) == (True, True), done
    assert ("install the release" in second, "off gpu-1" in second, "onto gpu-2" in second) == (False, False, True)
    assert "gpu-2: the operator's toolkit writes" in second
    assert done.stdout.count("restarts containerd") == 2


def test_a_first_install_takes_the_driver_version_and_site_never_passes_over_another():
    done = playbook("site.yml", *having({}), gpu_operator_driver_version=NEXT_DRIVER, gpu_report_dir=RUN / "reports")
    assert (done.code, policy()["driver"]["version"]) == (0, NEXT_DRIVER), done
    done = playbook("site.yml", *having({}), gpu_operator_driver_version="595.91.07")
    assert (done.verdicts, revisions()) == (dict.fromkeys(BOTH, "driver-version-differs"), 1), done


def test_a_run_with_no_host_leaves_no_green_report():
    in_inventory = {name: {"gpu_report_dir": str(RUN / "reports")} for name in BOTH}
    assert playbook("site.yml", *having(in_inventory), gpu_hosts="typo").code
    report = json.loads((RUN / "reports/gpu-report.json").read_text())
    assert (report["counts"]["passed"], report["causes"][0]["code"]) == (0, "no-hosts-matched")
    assert (
        ElementTree.parse(RUN / "reports/gpu-report.xml").find("*/testcase/failure").get("type") == "no-hosts-matched"
    )


def test_each_host_has_its_own_test_and_its_own_say_on_its_cordon():
    run("kubectl", "cordon", *BOTH)
    failing = {"gpu_verify_test": {"image": SILENT, "expect": "never printed"}, "gpu_verify_uncordon": False}
    done = playbook("gpuops.bringup.verify", *having({"gpu-1": {"gpu_verify_uncordon": True}, "gpu-2": failing}))
    cordons = [bool(node["spec"].get("unschedulable")) for node in Kube().items("/api/v1/nodes")]
    assert (done.verdicts, cordons) == ({"gpu-1": "passed", "gpu-2": "node-test-failed"}, [False, True]), done
    run("kubectl", "uncordon", "gpu-2")


def test_a_host_that_is_another_machine_does_not_pass():
    first, second = (node.root.with_name("python") for node in NODES)
    swapped = {
        "gpu-1": {"ansible_python_interpreter": str(second)},
        "gpu-2": {"ansible_python_interpreter": str(first)},
    }
    done = playbook("site.yml", *having(swapped))
    assert (done.verdicts, done.changed) == (dict.fromkeys(BOTH, "host-not-the-node"), 0), done


def test_one_hosts_consent_does_not_reach_the_work_on_another():
    start_gpu_job(NODES[1])
    done = playbook("gpuops.bringup.uninstall", *having(ONLY_THE_FIRST_ALLOWS))
    assert (done.verdicts["gpu-1"], revisions()) == ("change-interrupts-work", 1), done
    done = playbook("gpuops.bringup.uninstall", *having({"gpu-1": {"gpu_allow_disruption": True}}), gpu_hosts="gpu-1")
    assert (done.verdicts["gpu-1"], revisions()) == ("change-beyond-limit", 1), done


def test_a_host_outside_the_limit_still_counts():
    own = {"gpu-2": {"gpu_conflict_keep": ["ds/old"], "gpu_operator_values": {"mig": {"strategy": "mixed"}}}}
    done = playbook("site.yml", *having(own), "--limit=gpu-1", gpu_allow_disruption=True)
    assert codes(done.result("gpu_plan_info")) == ["settings-differ", "variable-unknown"], done
    done = playbook("gpuops.bringup.verify", *having({"gpu-2": {"gpu_node_name": "gpu-1"}}), "--limit=gpu-2")
    assert done.verdicts == {"gpu-2": "node-ambiguous"}, done


def test_a_vaulted_value_is_a_secret_whatever_its_name(tmp_path):
    (tmp_path / "key").write_text("key")
    key, secret = f"--vault-password-file={tmp_path}/key", "Zq9licence4711"
    encrypted = run("ansible-vault", "encrypt_string", key, secret, "--name=licence", input="")
    values = "gpu_operator_values: {devicePlugin: {env: [{name: LICENSE, value: 'bob:{{ licence }}'}]}}"
    (tmp_path / "own.yml").write_text(f"{values}\n{encrypted}")
    flags = [*having({}), key, f"-e@{tmp_path}/own.yml", "--limit=gpu-1", "--diff"]
    done = playbook("site.yml", *flags, gpu_report_dir=tmp_path)
    assert (done.verdicts, "LICENSE" in done.stdout) == ({"gpu-1": "change-beyond-limit"}, True), done
    assert secret not in done.output + (tmp_path / "gpu-report.json").read_text()


def test_each_runtime_can_have_a_proxy_of_its_own():
    own = {"gpu-2": {"gpu_runtime_proxy": {"https": PROXY}}}
    role = {"include_role": {"name": "gpuops.bringup.gpu_runtime"}}
    done = play({"tasks": [role]}, "--check", *having(own), gpu_runtime_set_proxy=True)
    assert list(done.result("gpu_plan_info")["runtime_proxy"]["hosts"]) == ["gpu-2"], done


def test_the_resource_is_not_renamed_under_its_pods():
    text = "sharing: {timeSlicing: {renameByDefault: true, resources: [{name: nvidia.com/gpu, replicas: 4}]}}"
    config = {"create": True, "name": "sharing", "default": "any", "data": {"any": f"version: v1\n{text}"}}
    done = playbook(
        "site.yml", *having(ONLY_THE_FIRST_ALLOWS), gpu_operator_values={"devicePlugin": {"config": config}}
    )
    assert (done.verdicts, revisions()) == (dict.fromkeys(BOTH, "change-interrupts-work"), 1), done
    end_gpu_job()


def test_a_pod_that_holds_a_gpu_through_a_claim_is_running_work(kube):
    api = {"apiVersion": "resource.k8s.io/v1", "metadata": {"name": "gpu.nvidia.com"}}
    pool = {"name": "gpu-2", "generation": 1, "resourceSliceCount": 1}
    request = {"name": "gpu", "exactly": {"deviceClassName": "gpu.nvidia.com"}}
    claims = [{"name": "gpu", "resourceClaimName": "gpu.nvidia.com"}]
    offer = {"driver": "gpu.nvidia.com", "nodeName": "gpu-2", "pool": pool, "devices": [{"name": "gpu-0"}]}
    apply(
        {**api, "kind": "DeviceClass", "spec": {}},
        {**api, "kind": "ResourceSlice", "spec": offer},
        {**api, "kind": "ResourceClaim", "spec": {"devices": {"requests": [request]}}},
        workload("claimer", PAUSE, "Pod", pod={"resourceClaims": claims}),
    )
    until("the scheduler", lambda: kube.get("/api/v1/namespaces/default/pods/claimer")["spec"].get("nodeName"))
    done = playbook("gpuops.bringup.uninstall", *having({}))
    assert (done.verdicts["gpu-1"], revisions()) == ("change-interrupts-work", 1), done
    assert "pod default/claimer on gpu-2" in done.output
