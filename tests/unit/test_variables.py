"""Every variable, from the one table: it is a host's own and is honoured, or the cluster's and must agree."""

import re

import pytest
import yaml

from plugins.plugin_utils import _settings
from plugins.plugin_utils._host_variables import HostSettings
from plugins.plugin_utils._role_action import own_settings
from plugins.plugin_utils._variables import CLUSTER, HOST, variables
from tests.lab.paths import PROJECT
from tests.variables import another_value

TABLE = variables()
# These never pass through a cluster task: a task that runs for each host reads them, or the proof's action does.
READ_BY = {
    "gpu_ssh": "roles/gpu_preflight/tasks/identify.yml",
    "gpu_node_name": "roles/gpu_preflight/tasks/identify.yml",
    "gpu_runtime_allow_disruption": "roles/gpu_runtime/tasks/handler.yml",
    "gpu_verify_metrics": "plugins/action/gpu_verify_pod.py",
}


def host(*given, **own):
    values = {}
    for name, variable in TABLE.items():
        values[name] = own.get(name, values.get(variable.shared, variable.default))
    return HostSettings(values, {}, {**own, **dict.fromkeys(given, "set")}, {})


def codes(*hosts):
    found = _settings.findings({f"gpu-{number}": item for number, item in enumerate(hosts)})
    return [(finding.code, finding.severity) for finding in found]


def test_the_table_has_every_variable_that_a_role_or_playbook_reads():
    files = [*PROJECT.glob("roles/*/*/*.yml"), *PROJECT.glob("playbooks/*.yml")]
    expressions = [text for file in files for text in re.findall(r"{{.*?}}|when: .*", file.read_text())]
    read = {name for text in expressions for name in re.findall(r"(?<![\w.])gpu_\w+", text)}
    for file in PROJECT.glob("roles/*/meta/argument_specs.yml"):
        read.update(
            *(entry.get("options", ()) for entry in yaml.safe_load(file.read_text())["argument_specs"].values())
        )
    assert read - {"gpu_nodes", "gpu_plan", "gpu_diagnosis", "gpu_hosts", "gpu_hosts_required"} == set(TABLE)


def test_its_defaults_are_the_roles():
    for file in PROJECT.glob("roles/*/defaults/main.yml"):
        for name, value in yaml.safe_load(file.read_text()).items():
            variable = TABLE[name]
            assert value.startswith(f"{{{{ {variable.shared} |") if variable.shared else value == variable.default


@pytest.mark.parametrize("name", [name for name in TABLE if TABLE[name].scope == CLUSTER])
def test_a_variable_of_the_cluster_must_agree(name):
    other = host(**{name: another_value(TABLE[name])})
    [finding] = _settings.findings({"gpu-1": host(), "gpu-2": other, "gpu-3": host()})
    assert (finding.code, finding.evidence) == (
        "settings-differ",
        ["one value on gpu-1, gpu-3", "another value on gpu-2"],
    )
    assert f" {name}," in finding.summary
    assert not codes(other, other)


@pytest.mark.parametrize("name", [name for name in TABLE if TABLE[name].scope == HOST])
def test_a_variable_of_a_host_may_differ_and_reaches_the_module(name):
    other = host(**{name: another_value(TABLE[name])})
    assert not codes(host(), other)
    roles = ("gpu_preflight", "gpu_conflicts", "gpu_operator", "gpu_verify")
    if name in READ_BY:
        assert name in (PROJECT / READ_BY[name]).read_text()
    else:
        assert [own_settings(other, role) for role in roles] != [own_settings(host(), role) for role in roles]


@pytest.mark.parametrize(
    ("name", "given", "value", "problem"),
    [
        ("gpu_allow_disruption", "false", False, None),
        ("gpu_allow_disruption", "maybe", False, "must be true or false"),
        ("gpu_verify_timeout", "300", 300, None),
        ("gpu_conflicts_keep", "a,b", ["a", "b"], None),
        ("gpu_verify_test", None, {}, None),
        ("gpu_verify_test", {"command": ["x"]}, {"command": ["x"]}, "missing required arguments: image"),
        ("gpu_operator_driver_version", 580, "580", None),
        ("gpu_operator_driver_version", 580.10, "", "quotes"),
        ("gpu_expect", {"driver": 580.10}, {"driver": 580.1}, "put it in quotes"),
    ],
)
def test_values_are_compared_in_their_types(name, given, value, problem):
    found, said = _settings.checked(TABLE[name], given)
    assert found == value
    assert problem in said if problem else said is None


@pytest.mark.parametrize(
    ("odd", "expected"),
    [
        (host("gpu_conflict_keep"), [("variable-unknown", "error")]),
        (host("gpu_conflict_keep", gpu_conflicts_keep=["x"]), [("variable-unknown", "error")]),
        (host("gpu_allow_disrupton", gpu_allow_disruption=True), [("variable-unknown", "error")]),
        (host("gpu_verify_timeouts"), [("variable-unknown", "warning")]),
        (host("gpu_rack"), []),
    ],
)
def test_a_misspelt_variable_on_any_host(odd, expected):
    assert codes(host(), odd) == expected
