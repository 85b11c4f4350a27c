"""The kinds of object that we read and write, and how to ask for some of them."""

from __future__ import annotations

from dataclasses import dataclass
from urllib.parse import quote


@dataclass(frozen=True)
class Resource:
    kind: str
    api_version: str
    plural: str

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    def path(self, namespace: str = "", name: str = "") -> str:
        parts = ["apis" if self.group else "api", self.api_version]
        parts += ["namespaces", quote(namespace, safe="")] if namespace else []
        return "/" + "/".join([*parts, self.plural, quote(name, safe="")]).rstrip("/")


@dataclass(frozen=True)
class Query:
    resource: Resource
    namespace: str = ""
    labels: str = ""
    fields: str = ""

    @property
    def selectors(self) -> dict[str, str]:
        return {name: text for name, text in (("labelSelector", self.labels), ("fieldSelector", self.fields)) if text}


CONFIG_MAPS = Resource("ConfigMap", "v1", "configmaps")
EVENTS = Resource("Event", "v1", "events")
NAMESPACES = Resource("Namespace", "v1", "namespaces")
NODES = Resource("Node", "v1", "nodes")
PODS = Resource("Pod", "v1", "pods")
SECRETS = Resource("Secret", "v1", "secrets")
SERVICES = Resource("Service", "v1", "services")
SERVICE_ACCOUNTS = Resource("ServiceAccount", "v1", "serviceaccounts")
DAEMON_SETS = Resource("DaemonSet", "apps/v1", "daemonsets")
DEPLOYMENTS = Resource("Deployment", "apps/v1", "deployments")
REPLICA_SETS = Resource("ReplicaSet", "apps/v1", "replicasets")
STATEFUL_SETS = Resource("StatefulSet", "apps/v1", "statefulsets")
ADDONS = Resource("Addon", "k3s.cattle.io/v1", "addons")
APPLICATIONS = Resource("Application", "argoproj.io/v1alpha1", "applications")
HELM_CHARTS = Resource("HelmChart", "helm.cattle.io/v1", "helmcharts")
CRDS = Resource("CustomResourceDefinition", "apiextensions.k8s.io/v1", "customresourcedefinitions")
LEASES = Resource("Lease", "coordination.k8s.io/v1", "leases")
SERVICE_CIDRS = Resource("ServiceCIDR", "networking.k8s.io/v1", "servicecidrs")
RUNTIME_CLASSES = Resource("RuntimeClass", "node.k8s.io/v1", "runtimeclasses")
PRIORITY_CLASSES = Resource("PriorityClass", "scheduling.k8s.io/v1", "priorityclasses")
RESOURCE_CLAIMS = tuple(  # A cluster serves one or more of these.
    Resource("ResourceClaim", f"resource.k8s.io/{version}", "resourceclaims")
    for version in ("v1", "v1beta2", "v1beta1")
)
ACCESS_REVIEWS = Resource("SelfSubjectAccessReview", "authorization.k8s.io/v1", "selfsubjectaccessreviews")
CLUSTER_VERSIONS = Resource("ClusterVersion", "config.openshift.io/v1", "clusterversions")
PROXIES = Resource("Proxy", "config.openshift.io/v1", "proxies")
SUBSCRIPTIONS = Resource("Subscription", "operators.coreos.com/v1alpha1", "subscriptions")
POLICIES = Resource("ClusterPolicy", "nvidia.com/v1", "clusterpolicies")
DRIVERS = Resource("NVIDIADriver", "nvidia.com/v1alpha1", "nvidiadrivers")
PROMETHEUSES = Resource("Prometheus", "monitoring.coreos.com/v1", "prometheuses")
SERVICE_MONITORS = Resource("ServiceMonitor", "monitoring.coreos.com/v1", "servicemonitors")
POD_MONITORS = Resource("PodMonitor", "monitoring.coreos.com/v1", "podmonitors")
