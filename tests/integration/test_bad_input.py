"""Bad input gets one clear message with the next step, a non-zero exit, no traceback, and no change."""

import json
import os
import shutil

import pytest
import yaml

from tests.integration.support import BEHIND_PROXY, cluster_state, host_state
from tests.lab import cluster, fleet
from tests.lab.ansible import module, play, playbook
from tests.lab.kube import NOBODY_TOKEN, kubeconfig
from tests.lab.node import Node
from tests.lab.outside import VERSION
from tests.lab.paths import CHART, CONTROL_PLANE, PROXY
from tests.lab.processes import run

pytestmark = pytest.mark.simulated
NODES = [Node(name, driver=True, toolkit=True, exporter=True) for name in ("gpu-1", "gpu-2")]


@pytest.fixture(scope="module", autouse=True)
def _cluster():
    cluster.up(*NODES, Node("cpu-3", gpus=0))


@pytest.fixture(autouse=True)
def _nothing_changes():
    before = cluster_state(), [host_state(node) for node in NODES]
    yield
    assert (cluster_state(), [host_state(node) for node in NODES]) == before


def site(*flags, **variables):
    return playbook("site.yml", *flags, **{"gpu_operator_chart": CHART, **variables})


def assert_stops(done, code, text):
    assert done.code == 2, done
    assert set(done.verdicts.values()) == {code}, done
    assert done.stdout.count("\n  fix:  ") == 1, done
    assert text in done.stdout, done
    assert "Traceback" not in done.output


@pytest.mark.parametrize("flags", [("-e", "gpu_hosts=typo"), ("--limit", "cpu-3")])
def test_no_hosts_matched(flags):
    done = site(*flags)
    assert done.code != 0
    assert "no-hosts-matched" in done.output, done
    assert "Traceback" not in done.output


def test_no_hosts_matched_can_be_allowed():
    assert site("--limit", "cpu-3", gpu_hosts_required=False).code == 0


def test_no_kubeconfig():
    assert_stops(site(env={"KUBECONFIG": None}), "kubeconfig-missing", "set gpu_kubeconfig")


@pytest.mark.parametrize(
    ("text", "code", "hint"),
    [
        ("users: [\n  token: s3cret", "kubeconfig-invalid", "line 2"),
        ("just some words", "kubeconfig-invalid", "shape of a kubeconfig"),
        (kubeconfig(server=f"https://{CONTROL_PLANE}:6444"), "api-unreachable", "Connection refused"),
        (kubeconfig(token="s3cret"), "api-unauthorized", "log in again"),
        (kubeconfig(token=NOBODY_TOKEN), "rights-missing", 'cannot list resource "nodes"'),
    ],
    ids=lambda value: value[:20],
)
def test_a_kubeconfig_that_does_not_work(tmp_path, text, code, hint):
    (tmp_path / "config").write_text(text)
    done = site(gpu_kubeconfig=tmp_path / "config")
    assert_stops(done, code, hint)
    assert "s3cret" not in done.output


def test_rights_to_read_but_not_to_change(tmp_path):
    (tmp_path / "config").write_text(kubeconfig(token=NOBODY_TOKEN))
    rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}]
    role = {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRole",
        "metadata": {"name": "read"},
        "rules": rules,
    }
    run("kubectl", "apply", "-f", "-", input=json.dumps(role))
    run("kubectl", "create", "clusterrolebinding", "read", "--clusterrole=read", "--user=nobody")
    try:
        assert_stops(
            site(gpu_kubeconfig=tmp_path / "config"), "rights-missing", "may not create clusterpolicies.nvidia.com"
        )
    finally:
        run("kubectl", "delete", "clusterrolebinding", "read")


def test_no_helm():
    path = ":".join(folder for folder in os.environ["PATH"].split(":") if not os.path.exists(f"{folder}/helm"))
    assert_stops(site(env={"PATH": path}), "helm-missing", "install Helm 3 or 4")


@pytest.mark.parametrize("package", ["kubernetes", "jmespath", "jsonschema", "tomlkit"])
def test_a_missing_python_package(tmp_path, package):
    if package == "tomlkit" and fleet.is_up():
        pytest.skip("only hosts with their own toolkit need it, and simulated ones have none")
    (tmp_path / "sitecustomize.py").write_text(f"import sys; sys.modules[{package!r}] = None")
    assert_stops(site(env={"PYTHONPATH": tmp_path}), "python-package-missing", f"-m pip install {package}")


def test_a_host_that_is_no_node():
    assert_stops(site("--limit", "gpu-1", gpu_node_name="gpu-9"), "node-not-found", "set gpu_node_name")


def test_a_host_with_no_gpu():
    assert_stops(site(gpu_hosts="cpu-3"), "host-no-gpu", "lspci")


def test_a_broken_values_file(tmp_path):
    (tmp_path / "values.yml").write_text("driver:\n  enabled: true\n version: 1\n")
    assert_stops(site(gpu_operator_values_files=[tmp_path / "values.yml"]), "values-file-invalid", "line 3")


@pytest.mark.parametrize(
    ("variables", "code", "hint"),
    [
        ({"gpu_operator_chart": ""}, "chart-unavailable", "behind a proxy, set gpu_proxy"),
        (
            {"gpu_operator_chart": "", "gpu_operator_version": "v0.0.1", **BEHIND_PROXY},
            "chart-unavailable",
            "gpu_operator_version",
        ),
        ({"gpu_operator_chart": "./nowhere"}, "chart-unavailable", "is not a chart"),
        ({"gpu_operator_values": {"cdi": {"enabled": False, "nriPluginEnabled": True}}}, "chart-render-failed", "NRI"),
        ({"gpu_proxy": {"http": "proxy.example.com:3128"}}, "proxy-invalid", "http://proxy.example.com:3128"),
        ({"gpu_operator_values": {"validator": {"enabled": True}}}, "values-key-unknown", "validator.enabled"),
        (
            {"gpu_operator_values": {"devicePlugin": {"config": {"name": "mine"}}}},
            "values-object-missing",
            "gpu-operator/mine",
        ),
        ({"gpu_mirror": {"registry": "https://m.example.com"}}, "mirror-invalid", "no scheme"),
        ({"gpu_proxy": {"url": PROXY}}, "options-invalid", "gpu_proxy: can have only the keys http,"),
        ({"gpu_proxy": PROXY}, "options-invalid", "gpu_proxy: must be a map"),
        ({"gpu_operator_wait_timeout": "20m"}, "options-invalid", "gpu_operator_wait_timeout: must be a whole number"),
        ({"gpu_verify_timeout": 0}, "options-invalid", "gpu_verify_timeout: must be 1 or more"),
        ({"gpu_operator_namespace": "GPU_Operator"}, "options-invalid", "lower-case"),
    ],
)
def test_settings_that_cannot_work(variables, code, hint):
    assert_stops(site(**variables), code, hint)


def test_an_import_finds_files_beside_its_playbook_and_a_misspelt_variable_is_named(tmp_path):
    (tmp_path / "values.yml").write_text("mig: {strategy: mixed}")
    variables = {"gpu_operator_values_files": ["values.yml"], "gpu_operator_value": {}, "gpu_proxy": {"no_proxy": None}}
    (tmp_path / "mine.yml").write_text(json.dumps([{"import_playbook": "gpuops.bringup.preflight", "vars": variables}]))
    done = playbook(tmp_path / "mine.yml", gpu_operator_chart=CHART)
    assert done.code == 0, done
    assert 'mig.strategy: "mixed"' in done.stdout
    assert "did you mean gpu_operator_values?" in done.stdout


def test_hosts_of_two_clusters_in_one_play():
    variables = {"gpu_context": "{{ inventory_hostname }}"}
    done = play({"vars": variables, "roles": ["gpuops.bringup.gpu_operator"]})
    assert set(done.verdicts.values()) == {"settings-differ"}, done
    assert "import the playbook once for each cluster" in done.output


def test_verifying_a_cluster_with_no_gpu_is_a_failure():
    assert_stops(playbook("gpuops.bringup.verify"), "gpus-not-allocatable", "allocatable 0")
    done = play({"hosts": "localhost", "tasks": [{"gpuops.bringup.gpu_verify_pod": {}}]})
    assert done.code == 2
    assert "no-gpu-nodes" in done.output


def test_values_against_the_clusters_kinds(tmp_path):
    chart = shutil.copytree(CHART, tmp_path / "chart")
    values = yaml.safe_load((chart / "values.yaml").read_text())
    values["dcgmExporter"]["serviceMonitor"]["enabled"] = False
    (chart / "values.yaml").write_text(yaml.safe_dump(values))
    wanted = {"dcgmExporter": {"serviceMonitor": {"enabled": True}}}
    assert_stops(site(gpu_operator_chart=chart, gpu_operator_values=wanted), "servicemonitor-crd-missing", "Prometheus")


def test_the_values_check_needs_no_cluster():
    keywords = {"environment": {"KUBECONFIG": "/nowhere"}}
    result = module(
        "gpu_operator_values_info",
        keywords=keywords,
        proxy={"https": PROXY},
        version=VERSION,
        release_values={"Driver": {"a": 1}},
    )
    assert (result["failed"], result["valid"], result["findings"][0]["fix"]) == (False, False, "did you mean driver?")


def test_tokens_that_end_in_a_newline_work_and_no_verbosity_shows_them(tmp_path):
    admin = yaml.safe_load(kubeconfig())
    token = admin["users"][0]["user"]["token"]
    (tmp_path / "token").write_text(f"{token}\n")
    for name, user in {"file": {"tokenFile": "token"}, "none": {}, "as": {"token": token, "as": "nobody"}}.items():
        admin["users"][0]["user"] = user
        (tmp_path / name).write_text(json.dumps(admin, indent="\t"), "utf-16")
    calls = [
        {"kubeconfig": tmp_path / "file"},
        {"kubeconfig": tmp_path / "none", "api_key": f"{token}\n"},
        {"kubeconfig": tmp_path / "as"},
    ]
    tasks = [{"gpuops.bringup.gpu_diagnosis_info": call} for call in calls]
    other_python = {"ansible_python_interpreter": "/{{ ansible_playbook_python }}"}  # So it runs as a module.
    tasks.append({**tasks[1], "vars": other_python})
    done = play({"hosts": "localhost", "tasks": tasks}, "-vvv")
    results = [item["result"] for item in done.records]
    assert done.code == 0, done
    assert ["diagnosis-partial" in str(result) for result in results] == [False, False, True, False], results
    assert token not in done.output


def test_a_chart_version_that_yaml_made_a_number():
    result = module("gpu_operator_values_info", chart=CHART, version=26.10)
    assert result["failed"]
    assert "put it in straight quotes" in result["msg"]
