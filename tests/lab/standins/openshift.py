"""OpenShift's API kinds, its rule for a pod's user, and an operator installed as OLM would: with no Helm record."""

import json
import sys

from tests.integration.support import apply, define

from ..kube import Kube
from ..paths import CHART, PROXY
from ..processes import run, until

NAMESPACE, FIRST_USER = "nvidia-gpu-operator", 1000680000


def cluster():
    define("config.openshift.io/v1", "ClusterVersion", "Proxy", scope="Cluster")
    define("operators.coreos.com/v1alpha1", "Subscription")
    apply(
        _object("config.openshift.io/v1", "ClusterVersion", "version"),
        _object("config.openshift.io/v1", "Proxy", "cluster", spec={"httpProxy": PROXY, "httpsProxy": PROXY}),
    )
    run("kubectl", "label", "nodes", "--all", "pool=gpu")


def operator():
    run("kubectl", "create", "namespace", NAMESPACE)
    run("kubectl", "label", "namespace", NAMESPACE, "pod-security.kubernetes.io/enforce=privileged")
    run("kubectl", "annotate", "namespace", NAMESPACE, f"openshift.io/sa.scc.uid-range={FIRST_USER}/10000")
    run("kubectl", "create", "-f", CHART / "crds")
    run("kubectl", "wait", "--for=condition=Established", "crd", "--all")
    values = {"cdi": {"enabled": False}, "driver": {"env": [{"name": "https_proxy", "value": PROXY}]}}
    objects = run(
        "helm", "template", "gpu-operator", CHART, "-n", NAMESPACE, "--no-hooks", "-f-", input=json.dumps(values)
    )
    run("kubectl", "apply", "-n", NAMESPACE, "-f-", input=objects)
    status = {"installedCSV": "gpu-operator-certified.v26.7.0"}
    subscription = _object("operators.coreos.com/v1alpha1", "Subscription", "gpu-operator-certified", status=status)
    subscription["metadata"]["namespace"] = NAMESPACE
    rules = [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}]
    in_range = f"has(object.metadata.ownerReferences) || object.spec.securityContext.runAsUser >= {FIRST_USER}"
    check = {"matchConstraints": {"resourceRules": rules}, "validations": [{"expression": in_range}]}
    binding = {"policyName": "restricted-v2", "validationActions": ["Deny"]}
    apply(
        subscription,
        _object("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "restricted-v2", spec=check),
        _object("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding", "restricted-v2", spec=binding),
    )
    until("the GPUs", lambda: "nvidia.com/gpu" in Kube().items("/api/v1/nodes")[0]["status"]["allocatable"])


def _object(api_version, kind, name, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


if __name__ == "__main__":
    {"cluster": cluster, "operator": operator}[sys.argv[1]]()
