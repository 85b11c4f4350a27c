"""The values check, with real Helm. Tests that take `chart` hold for any version of NVIDIA's."""

import json
import os
from functools import partial

import pytest
import yaml
from hypothesis import assume, given
from hypothesis import strategies as st

from plugins.module_utils._entry import Call
from plugins.module_utils._findings import StopError, errors
from plugins.module_utils._metrics.monitor import Monitors
from plugins.module_utils._plan.derive import derive
from plugins.module_utils._release import offline
from plugins.module_utils._release.change import known_to
from plugins.module_utils._release.chart import policy_of, render
from plugins.module_utils._values import check, plugin, support, templates
from plugins.module_utils._values.chart import load
from plugins.module_utils._values.files import Settings, read_settings
from plugins.module_utils._values.tree import at, dotted, leaves, nest
from tests.lab.paths import SOURCE
from tests.lab.processes import run
from tests.unit.builders import machine, site

LAB_CHART = str(SOURCE / "chart")


def problems(helm, chart, values):
    return check.problems(chart, values, render(helm, chart, values), partial(render, helm, chart), Settings(values))


def verdict(path, values=None, files=()):
    options = dict.fromkeys(("version", "proxy", "mirror", "kubernetes_version"))
    return offline.run(Call({**options, "chart": path, "release_values": values or {}, "values_files": files}))


def test_the_observed_verdicts(helm, chart, shared):
    if os.environ.get("GPU_OPERATOR_VERSION") != "v26.3.2":
        pytest.skip("these were observed with NVIDIA's chart v26.3.2")
    for case in yaml.safe_load((shared / "cases/values.yml").read_text()):
        result = verdict(chart.path, case["values"])
        assert result["valid"] == case["valid"], (case["name"], result)
        assert case["names"] in json.dumps(result["findings"]) if "names" in case else not result["findings"], result


def test_the_charts_own_values_raise_no_alarm(helm, chart):
    assert verdict(chart.path, files=[f"{chart.path}/values.yaml"])["findings"] == []


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"driver": "host", "toolkit": "host", "cdi": False},
        {"platform": "microk8s", "taints": [("team", "ml", "NoSchedule")]},
    ],
)
def test_derived_values_raise_no_alarm(helm, chart, fields):
    host = machine(**fields)
    labels = {"app.kubernetes.io/part-of": "stack"}
    prometheus = {"metadata": {}, "spec": {"serviceMonitorSelector": {"matchLabels": labels}}}
    values = known_to(chart, derive([host], site(host.node), chart.defaults, {}, Monitors([prometheus], [], [])))
    if "serviceMonitor" in chart.defaults["dcgmExporter"]:  # v1.10 has none.
        assert values["dcgmExporter"]["serviceMonitor"]["additionalLabels"] == labels
        assert values["dcgmExporter"]["serviceMonitor"]["relabelings"]
    assert "enabled" in values["driver"]
    assert problems(helm, chart, values) == []


def mutations(path):
    *parents, key = path
    yield (*parents, key.lower() if key != key.lower() else key.capitalize())
    yield (*parents, key[:-1] if key.endswith("s") else f"{key}s")
    if parents:
        yield (*parents[:-1], key)


@given(data=st.data())
def test_a_key_in_another_case_number_or_level_is_caught(helm, chart, data):
    """Unless it lands on another real key."""
    real = sorted({path[:end] for path, _ in leaves(chart.own_defaults) for end in range(1, len(path) + 1)})
    path = data.draw(st.sampled_from([path for path in real if chart.reads.covers(path)]))
    wrong = data.draw(st.sampled_from(list(mutations(path))))
    assume(not chart.reads.names(wrong) and wrong[-1] not in (at(chart.defaults, wrong[:-1]) or ()))
    value = at(chart.defaults, path)
    found = problems(helm, chart, nest(wrong, "x" if value is None else value))
    assert wrong in [problem.path for problem in found]


@pytest.mark.parametrize(
    ("values", "summary", "fix"),
    [
        ({"validator": {"enabled": True}}, "validator.enabled is not a key", "the keys here are image,"),
        ({"dcgm-exporter": {"enabled": False}}, "dcgm-exporter is not a key", "mean dcgmExporter?"),
        ({"driver.enabled": False}, '"driver.enabled" is not a key', "mean driver.enabled?"),
        ({"driver": {"autoUpgrade": False}}, "driver.autoUpgrade", "mean driver.upgradePolicy.autoUpgrade?"),
        ({"driver": {"verison": "1"}}, "driver.verison", "mean driver.version?"),
        ({"node-feature-discovery": {"workers": {"a": 1}}}, "node-feature-discovery.workers", "discovery.worker?"),
        ({"dcgmExporter": {"hostnetwork": True}}, "dcgmExporter.hostnetwork", "mean dcgmExporter.hostNetwork?"),
        (
            {"dcgmExporter": {"serviceMonitor": {"relabelings": [{"target_label": "a"}]}}},
            "relabelings[0].target_label",
            "targetLabel",
        ),
        ({"toolkit": {"env": [{"name": "A", "value": True}]}}, "toolkit.env[0].value must be text", "quotes"),
        ({"toolkit": {"env": [{"value": "a"}]}}, "toolkit.env[0] is not complete", "add it"),
        (
            {"driver": {"upgradePolicy": {"gpuPodDeletion": {"force": "no"}}}},
            "gpuPodDeletion.force must be true or",
            "quotes",
        ),
        ({"driver": {"version": None}}, "driver.version is null", "set it to 595"),
        ({"driver": {"usePrecompiled": True}}, "needs driver.version to be a branch", "580"),
        ({"mig": {"strategy": "all"}}, "mig.strategy has a value", "none, single, mixed"),
        ({"nfd": {"enabled": "false"}}, "nfd.enabled must be true or false", "without quotes"),
        ({"driver": {"imagePullSecrets": "mine"}}, "driver.imagePullSecrets must be a list", "dash"),
        (
            {"cdi": {"enabled": False, "nriPluginEnabled": True}},
            "with cdi.nriPluginEnabled keeps the chart from",
            "correct",
        ),
    ],
)
def test_a_wrong_value_is_named_once(helm, values, summary, fix):
    [finding] = verdict(LAB_CHART, values)["findings"]
    assert summary in finding["summary"]
    assert fix in finding["fix"]


@pytest.mark.parametrize(
    "values",
    [
        {"validator": {"version": "1"}},
        {"daemonsets": {"labels": {"example.com/team": "ml"}}, "gfd": {"env": [{"name": "A", "value": "é🚀"}]}},
        {"node-feature-discovery": {"image": {"tag": "1"}}, "nfd": {"enabled": False}},
        {"global": {"cattle": {"clusterId": "c"}}},
        {"driver": {"usePrecompiled": True, "version": 580, "noSuchKey": None}},
        {"team": "ml", "daemonsets": {"labels": {"team": "{{ .Values.team }}"}}},
    ],
)
def test_what_is_valid(helm, values):
    assert verdict(LAB_CHART, values)["findings"] == []


FILE = """\
x-env: &env [{name: A, value: b}]
toolkit:
  env: *env
  Enabled: false
driver: {enabled: false}
driver: {version: "1"}
devicePlugin:
  config:
    create: true
    name: sharing
    default: any
    data:
      any: |
        sharing:
          timeSlicing:
            resources:
              - name: nvidia.com/gpu
                replicas: 1
"""


@pytest.mark.parametrize(
    "saved", [FILE.encode(), FILE.replace("\n", "\r\n").encode("utf-8-sig")], ids=["clean", "windows"]
)
def test_all_findings_come_in_one_go_with_their_lines(helm, tmp_path, saved):
    (tmp_path / "values.yml").write_bytes(saved)
    run("helm", "package", LAB_CHART, "--destination", tmp_path)
    result = verdict(str(next(tmp_path.glob("*.tgz"))), files=[str(tmp_path / "values.yml")])
    assert (result["valid"], result["failed"]) == (False, False)
    assert [(item["code"], item["evidence"]) for item in result["findings"]] == [
        (code, [f"{tmp_path}/values.yml, line {line}"])
        for code, line in (("values-key-repeated", 6), ("values-key-unknown", 4), ("plugin-config-invalid", 18))
    ]


def sharing(kind="timeSlicing", **resource):
    return json.dumps({"sharing": {kind: {"resources": [{"name": "nvidia.com/gpu", "replicas": 2, **resource}]}}})


@pytest.mark.parametrize(
    ("text", "more", "expected"),
    [
        (sharing(), {}, None),
        (sharing("timeslicing", name="mig-1g.5gb"), {}, None),
        ("version: v1\nflags: {migStrategy: none, plugin: {deviceListStrategy: [envvar, cdi-cri]}}", {}, None),
        ("", {}, None),
        (sharing(replicas=1), {}, "replicas breaks the rule minimum: 2"),
        (sharing(replicas="4"), {}, "replicas must be a whole number"),
        (sharing(Replicas=4), {}, "Replicas is not a known field"),
        (sharing(name="nvidia.com/gpus"), {}, "name breaks the rule"),
        (sharing("time_slicing"), {}, "sharing.time_slicing is not a known field"),
        (sharing("mps", replicas=49), {}, "too high for MPS"),
        ("sharing: {timeSlicing: {}}", {}, "'resources' is a required"),
        ("version: v2", {}, "version has a value that is not allowed"),
        ("version: v1\nversion: v1", {}, "version is written twice"),
        ("a: [", {}, "not valid YAML"),
        ("just words", {}, "its text must be a map"),
        ({"version": "v1"}, {}, "must be text that holds YAML"),
        (sharing(), {"default": "other"}, "names no entry"),
        (sharing(), {"create": False}, "is not used"),
        (sharing(), {"name": ""}, "needs both a name and data"),
    ],
)
def test_the_plugins_own_file(text, more, expected):
    config = {"create": True, "name": "n", "default": "any", "data": {"any": text}, **more}
    found = [problem.what for problem in plugin.problems(nest("devicePlugin.config", config))]
    assert [expected in what for what in found] == [True] if expected else not found, found


@pytest.mark.parametrize(
    ("version", "key", "stops"),
    [("v0.20.0", "brandNew", True), ("v0.30.0", "brandNew", False), ("v0.30.0", "sharng", True)],
)
def test_a_later_plugin_may_have_new_keys(version, key, stops):
    config = {"create": True, "name": "n", "default": "any", "data": {"any": f"{key}: 1"}}
    found = [
        problem.finding(None) for problem in plugin.problems({"devicePlugin": {"version": version, "config": config}})
    ]
    assert (len(found), bool(errors(found))) == (1, stops)


@pytest.mark.parametrize(
    ("template", "read", "unread"),
    [
        ("{{ if .Values.a }}{{ .Values.a.b }}{{ end }}", "a.b", "a.c"),
        ("{{ toYaml .Values.a | nindent 2 }}", "a.any.key", "b"),
        (
            "{{- with .Values.a }}{{ .b }}{{ $.Values.c }}{{ else }}{{ .Values.d }}{{ end }}{{ .Values.e }}",
            "a.b c d e",
            "a.c b",
        ),
        ("{{ with .Values.a }}{{ toYaml . }}{{ end }}", "a.any", "b"),
        ("{{ range $k, $v := .Values.a }}{{ .b }}{{ end }}", "a.any", "b"),
        ("{{ $x := .Values.a }}{{ $x.b }}", "a.b", "a.c"),
        ("{{ $x := .Values.a }}{{ $x = .Values.b }}{{ $x.c }}", "a.c b.c", "c"),
        ('{{ (index .Values "a-b").c }}{{ index .Values.d "e" }}{{ (.Values.f).g }}', "a-b.c d.e f.g", "a-b.d d.f f.h"),
        ("{{ index .Values.a .Values.b }}", "a.any b", "c"),
        ('{{ if hasKey .Values.a "b" }}{{ end }}{{ if include "x" .Values.c }}{{ end }}', "a.b c.any", "a.c"),
        ('{{ define "x" }}{{ .context.Values.a }}{{ end }}', "a", "b"),
        ('{{/* .Values.a */}}# .Values.b {{ fail "}} .Values.c" .Values.d }}', "d", "a b c"),
    ],
)
def test_what_a_template_reads(template, read, unread):
    reads = templates.Reads()
    templates.scan(template, reads)
    assert [name for name in f"{read} {unread}".split() if reads.covers(tuple(name.split(".")))] == read.split()


def test_a_field_of_the_policy_leads_to_its_value():
    path = load(LAB_CHART).value_for(("driver", "upgradePolicy", "podDeletion", "force"))
    assert dotted(path) == "driver.upgradePolicy.gpuPodDeletion.force"


@pytest.mark.parametrize(
    ("version", "kubernetes", "warned"),
    [
        ("v26.7.0", "v1.33.1+rke2r1", False),
        ("v26.7.0", "v1.32.9", True),
        ("25.3.4", "v1.34.0", True),
        ("v99.0.0", "v1.20.0", False),
        ("v26.7.0", "", False),
    ],
)
def test_kubernetes_versions(version, kubernetes, warned):
    assert [finding.severity for finding in support.untested(version, kubernetes)] == ["warning"] * warned


@pytest.mark.parametrize(
    ("written", "meant"),
    [("580.10", "580.10"), ("*v", "1.20"), ("010", "010"), ("1_0", "1_0"), ("20261201", "20261201"), ("580", "580")],
)
def test_a_version_in_a_file_reaches_the_cluster_as_written(helm, chart, tmp_path, written, meant):
    (tmp_path / "values.yml").write_text(f"mine: &v 1.20\ndriver:\n  version: {written}\n")
    values = read_settings([str(tmp_path / "values.yml")], {}).values
    assert policy_of(render(helm, chart, values).objects)["spec"]["driver"]["version"] == meant


@pytest.mark.parametrize(
    ("key", "value", "reason"),
    [
        ("driver.version", 580.10, "drops a last 0"),
        ("toolkit.version", 1.20, "drops a last 0"),
        ("driver.version", 20261201, "1e+06"),
        ("driver.version", "\u201c580.65.06\u201d", "curly quotes"),
        ("driver.version", "{{ my_driver }}", "not filled in"),
        ("driver.version", "580.65.06\n", "line end"),
        ("driver.version", True, "cannot be part"),
        ("driver.repository", "${REGISTRY}/nvidia", "not filled in"),
        ("toolkit.image", "\u2018container-toolkit\u2019", "curly quotes"),
    ],
)
def test_a_version_or_an_image_that_did_not_arrive_as_meant(helm, chart, key, value, reason):
    result = verdict(chart.path, nest(key, value))
    assert not result["valid"]
    assert any(item["summary"].startswith(key) and reason in str(item) for item in result["findings"]), result


@pytest.mark.parametrize(
    "values",
    [
        {"driver": {"version": 580}, "toolkit": {"version": "v1.17.8-ubuntu20.04", "repository": "r:5000/a_b/c"}},
        {"driver": {"version": f"sha256:{'0' * 64}"}, "toolkit": {"version": f"v1.17.8@sha256:{'0' * 64}"}},
        {"driver": {"repository": "", "version": "", "image": "nvcr.io/nvidia/driver:580.65.06-ubuntu24.04"}},
        {"daemonsets": {"labels": {"version": "1.20"}}},
    ],
)
def test_real_versions_and_images_pass(helm, chart, values):
    assert verdict(chart.path, values)["findings"] == []


@pytest.mark.parametrize("version", ["\u201cv26.7.0\u201d", "{{ my_chart }}"])
def test_a_chart_version_that_is_none(version):
    options = {"proxy": None, "mirror": None, "kubernetes_version": None, "chart": LAB_CHART, "version": version}
    with pytest.raises(StopError, match="the chart's version"):
        offline.run(Call(options))
