"""Values from a saved ClusterPolicy, and what becomes of hand edits."""

import copy
import json

import pytest
import yaml

from plugins.module_utils._entry import Call
from plugins.module_utils._findings import StopError
from plugins.module_utils._release import edits, export
from plugins.module_utils._release.chart import policy_of, render
from plugins.module_utils._release.site import is_before_1_9
from plugins.module_utils._values.chart import Chart, load
from plugins.module_utils._values.schema import as_stored
from plugins.module_utils._values.tree import env_list, flatten, merge, nest
from tests.lab.paths import SOURCE

LAB_CHART = load(str(SOURCE / "chart"))
VALUES = {
    "driver": {"enabled": False},
    "toolkit": {"env": env_list({"B": "1", "A": "2"})},
    "mig": {"strategy": "mixed"},
    "daemonsets": {"tolerations": [{"key": "team", "operator": "Exists"}]},
}


def stored(helm, chart, values):
    policy = policy_of(render(helm, chart, values).objects)
    return as_stored(chart.schema(policy), policy)


def exported(chart, file):
    return export.run(Call({"chart": chart.path, "version": None, "proxy": None, "mirror": None, "policy_file": file}))


@pytest.mark.parametrize("values", [{}, VALUES])
def test_the_values_come_back_and_no_more(helm, chart, tmp_path, values):
    (tmp_path / "policy").write_text(yaml.safe_dump(stored(helm, chart, values)))
    result = exported(chart, tmp_path / "policy")
    assert result["release_values"] == yaml.safe_load(result["content"]) == values
    assert [finding["severity"] for finding in result["findings"]] == ["info"]


def test_from_a_list_with_the_plugins_config_and_without_secrets(helm, tmp_path):
    safe = merge(nest("driver.upgradePolicy.gpuPodDeletion.force", True), nest("driver.env", env_list({"A": "1"})))
    secret = {
        "env": env_list({"HTTPS_PROXY": "http://u:s3cret@p", "NGC_API_KEY": "s3cret"}),
        "secretEnv": "gpuops-bringup-proxy",
    }
    config = {"name": "sharing", "default": "any"}
    policy = stored(
        helm, LAB_CHART, merge(safe, {"driver": secret, "devicePlugin": {"config": config}}, env_by_name=True)
    )
    policy["spec"]["fromAnotherChart"] = {"enabled": True}
    data = {"any": "version: v1\nflags: {}\n"}
    items = [policy, {"kind": "ConfigMap", "metadata": {"name": "sharing"}, "data": data}]
    (tmp_path / "saved").write_bytes(json.dumps({"kind": "List", "items": items}, indent=4).encode("utf-16"))
    result = exported(LAB_CHART, tmp_path / "saved")
    assert result["release_values"] == merge(
        safe, nest("devicePlugin.config", {**config, "create": True, "data": data})
    )
    assert "s3cret" not in json.dumps(result)
    assert [finding["evidence"] for finding in result["findings"]][:2] == [
        ["fromAnotherChart.enabled"],
        ["driver.env.HTTPS_PROXY", "driver.env.NGC_API_KEY", "driver.secretEnv"],
    ]


def test_what_nvidias_controller_really_ran_with(helm, chart, shared):
    if (
        "hostPaths" not in chart.defaults
        or "gpuCluster" in chart.defaults
        or "nriPluginEnabled" not in chart.defaults["cdi"]
    ):
        pytest.skip("the recording is of NVIDIA's chart v26.3")
    file = shared / "recordings/operator/ready/objects.json"
    recorded = policy_of(json.loads(file.read_text())["items"])
    assert stored(helm, chart, exported(chart, file)["release_values"])["spec"] == recorded["spec"]


@pytest.mark.parametrize(
    "text", ["", "kind: Pod\nmetadata: {}", "items: [1, null]", "kind: ClusterPolicy\nmetadata: {}\nspec: 1", "a: ["]
)
def test_a_file_that_holds_no_policy(tmp_path, text):
    (tmp_path / "saved").write_text(text)
    with pytest.raises(StopError, match="policy-file-invalid"):
        exported(LAB_CHART, tmp_path / "saved")


def env(**variables):
    return nest("driver.env", env_list(variables))


def strategy(name):
    return nest("mig.strategy", name)


@pytest.mark.parametrize(
    ("old", "live", "new", "settings", "carried", "clashes"),
    [
        (strategy("single"), strategy("none"), strategy("single"), {}, {}, False),
        (strategy("single"), strategy("none"), strategy("mixed"), {}, strategy("none"), True),
        (strategy("single"), strategy("none"), strategy("single"), strategy("single"), {}, True),
        (strategy("single"), strategy("none"), strategy("mixed"), strategy("mixed"), {}, True),
        (strategy("single"), strategy("none"), strategy("none"), strategy("none"), {}, False),
        (env(), env(HAND="1"), env(OURS="2"), env(OURS="2"), env(HAND="1"), True),
        (env(OURS="2"), env(HAND="1", OURS="2"), env(OURS="2"), env(OURS="2"), {}, False),
        (env(OURS="2"), env(), env(OURS="2"), env(OURS="2"), {}, True),
    ],
)
def test_an_edit_is_left_alone_or_carried_over_or_stops_the_run(old, live, new, settings, carried, clashes):
    old, live, new = map(flatten, (old, live, new))
    changed = {path: live.get(path) for path in {**old, **live} if old.get(path) != live.get(path)}
    policy = edits.Policy(old, live, copy.deepcopy(changed))
    assert policy.carried_over(new, LAB_CHART, settings) == carried
    assert bool(policy.clashes(new, LAB_CHART, settings)) == clashes
    assert bool(policy.clashes({**new, **flatten(carried)}, LAB_CHART, settings)) == (clashes and not carried)


def test_what_a_failed_revision_left_is_undone():
    rendered = flatten(merge(strategy("single"), env(A="1")))
    policy = edits.Policy(rendered, flatten(merge(strategy("mixed"), env(A="1", B="2"))), {})
    assert policy.strays(rendered) == merge(strategy("single"), env(A="1"))


@pytest.mark.parametrize(
    ("exporter", "old"), [("2.2.9-2.4.0-ubuntu20.04", True), ("2.3.1-2.6.0", False), ("4.6.0-4.8.3", False)]
)
def test_v1_8_is_known_by_its_exporter(exporter, old):
    assert is_before_1_9(Chart({}, nest("dcgmExporter.version", exporter))) == old
