"""Operator v1.8: its chart, and how its operands differ. GPU_OPERATOR_CHART_V1_8 names NVIDIA's own copy."""

import os
import shutil

import yaml

from .. import images
from ..paths import SOURCE, STATE
from ..processes import run
from .operands import daemonsets

NAMESPACE = "gpu-operator-resources"
_SECTIONS = ("operator", "daemonsets", "validator", "driver", "toolkit", "devicePlugin", "dcgmExporter", "gfd")


def install(*nodes):
    """By hand and with the defaults, but for the driver, as its users did."""
    chart = os.environ.get("GPU_OPERATOR_CHART_V1_8") or _stand_in_chart()
    for name in set(images.of_chart(chart)).difference(*(names for names, _ in images.configs())):
        source = images.configs()[1][0][0] if "node-feature-discovery" in name else images.PAUSE
        for node in nodes:
            node.sh(f"ctr -n k8s.io images tag --force {source} {name}")
    if "kind: Namespace" not in run("helm", "template", chart):
        run("kubectl", "create", "namespace", NAMESPACE)
    run("kubectl", "label", "namespace", "default", "pod-security.kubernetes.io/enforce=privileged")
    run("helm", "install", "old", chart, "--set=driver.enabled=false")
    run("kubectl", "label", "namespace", NAMESPACE, "pod-security.kubernetes.io/enforce=privileged")


def is_policy(spec):
    return "cdi" not in spec and "defaultRuntime" in spec["operator"]


def operands(spec, os_tag):
    """It configures the runtime that it is told, and gives pods a runtime class only for containerd."""
    always = {name: {**spec[name], "enabled": True} for name in ("devicePlugin", "dcgmExporter", "gfd")}
    for daemonset in daemonsets({**spec, **always}, os_tag, ""):
        pod = daemonset["spec"]["template"]["spec"]
        if spec["operator"]["defaultRuntime"] != "containerd":
            pod.pop("runtimeClassName", None)
            if "toolkit" in daemonset["metadata"]["name"]:
                pod["containers"][0]["command"] = ["idle"]
        yield daemonset


def _stand_in_chart():
    chart = shutil.copytree(SOURCE / "chart", STATE / "chart-v1.8")
    values = yaml.safe_load((chart / "values.yaml").read_text())
    values["operator"]["defaultRuntime"] = "docker"
    values["operator"]["version"] = values["validator"]["version"] = "v1.8.2"
    values["dcgmExporter"]["version"] = "2.2.9-2.4.0-ubuntu20.04"
    for section, key in (("driver", "certConfig"), ("driver", "upgradePolicy"), ("dcgmExporter", "serviceMonitor")):
        del values[section][key]
    del values["cdi"]
    crd = yaml.safe_load((chart / "crds/clusterpolicy.yaml").read_text())
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = {
        "type": "object",
        "x-kubernetes-preserve-unknown-fields": True,
    }
    (chart / "values.yaml").write_text(yaml.safe_dump(values))
    (chart / "crds/clusterpolicy.yaml").write_text(yaml.safe_dump(crd))
    (chart / "templates/policy.yaml").write_text(
        "apiVersion: nvidia.com/v1\nkind: ClusterPolicy\nmetadata: {name: cluster-policy}\nspec:\n"
        + "".join(f"  {name}: {{{{ toJson .Values.{name} }}}}\n" for name in _SECTIONS)
    )
    return chart
