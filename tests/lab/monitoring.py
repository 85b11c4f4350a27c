"""A real Prometheus for the cluster, set up as kube-prometheus-stack does it.

It runs beside the nodes. A Pod object that no kubelet runs has its address, so the API server's proxy reaches it.

python -m tests.lab.monitoring [NODE...]    start it; the pod network of each NODE drops its packets
"""

import sys
from urllib.request import urlopen

from . import certificates, network
from .kube import Kube
from .node import Node
from .paths import PROMETHEUS, STATE, SUBNET
from .processes import run, start, until

ADDRESS = f"{SUBNET}.9"
URL = f"http://{ADDRESS}:9090"
GATE_PORT, STATE_METRICS_PORT = 9091, 8080
GATE, GATE_CA, TOKEN = f"https://{ADDRESS}:{GATE_PORT}", STATE / "gate.crt", "gate-t0ken"
CONFIG = STATE / "prometheus" / "config.yml"
GROUP, NAMESPACE = "monitoring.coreos.com/v1", "monitoring"
LOCATION = f"/apis/{GROUP}/namespaces/{NAMESPACE}/prometheuses/main"
RELEASE = {"release": "stack"}


def launch():
    kube = Kube()
    inside = network.attach("monitoring", ADDRESS)
    for node in (Node(item["metadata"]["name"]) for item in kube.items("/api/v1/nodes")):
        run(*inside, "ip", "route", "add", f"10.244.{node.number}.0/24", "via", node.address)
    CONFIG.parent.mkdir()
    CONFIG.write_text("{}")
    certificates.make(GATE_CA, ADDRESS)
    loader = next(PROMETHEUS.glob("usr/lib/*-linux-gnu/ld-linux-*"))
    program = [loader, "--library-path", loader.parent, PROMETHEUS / "usr/bin/prometheus"]
    flags = [f"--config.file={CONFIG}", f"--storage.tsdb.path={STATE}/tsdb", "--web.enable-lifecycle"]
    start("prometheus", *inside, *program, *flags, "--web.enable-admin-api", "--scrape.discovery-reload-interval=1s")
    _declare(kube)
    until("Prometheus", lambda: urlopen(f"{URL}/-/ready", timeout=5).read())
    start("prometheus-operator", *inside, sys.executable, "-m", "tests.lab.standins.prometheus_operator")


def drop_scrapes(node, verb="add"):
    """As a firewall between nodes does: packets for its pods vanish, and its own address still answers."""
    node.sh(f"ip rule {verb} from {ADDRESS} to 10.244.0.0/16 blackhole")


def monitor(name, namespace=NAMESPACE, **endpoint):
    """Have the Service with this name as its label `app` scraped, on its port `metrics`."""
    spec = {"selector": {"matchLabels": {"app": name}}, "endpoints": [{"port": "metrics", **endpoint}]}
    body = {"apiVersion": GROUP, "kind": "ServiceMonitor", "metadata": {"name": name, "labels": RELEASE}, "spec": spec}
    Kube().apply(f"/apis/{GROUP}/namespaces/{namespace}/servicemonitors", body)


def _declare(kube):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    group, version = GROUP.split("/")
    for kind, plural in {"Prometheus": "prometheuses", "ServiceMonitor": "servicemonitors"}.items():
        spec = {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}}
        spec["versions"] = [{"name": version, "served": True, "storage": True, "schema": schema}]
        body = {"metadata": {"name": f"{plural}.{group}"}, "spec": spec}
        kube.call("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", body)
        until(f"the kind {kind}", lambda plural=plural: kube.get(f"/apis/{GROUP}/{plural}"))
    kube.call("POST", "/api/v1/namespaces", {"metadata": {"name": NAMESPACE}})
    spec = {"serviceMonitorSelector": {"matchLabels": RELEASE}, "serviceMonitorNamespaceSelector": {}}
    body = {"apiVersion": GROUP, "kind": "Prometheus", "metadata": {"name": "main"}}
    kube.apply(LOCATION.rpartition("/")[0], {**body, "spec": {**spec, "scrapeInterval": "1s"}})

    home = f"/api/v1/namespaces/{NAMESPACE}"
    labels = {"operator.prometheus.io/name": "main", "operator.prometheus.io/shard": "0"}
    spec = {"schedulerName": "none", "containers": [{"name": "prometheus", "image": "prometheus"}]}
    pod = {"metadata": {"name": "prometheus-main-0", "labels": labels}, "spec": spec}
    until("Prometheus's pod", lambda: kube.call("POST", f"{home}/pods", pod))
    status = {"phase": "Running", "podIP": ADDRESS, "podIPs": [{"ip": ADDRESS}]}
    status["conditions"] = [{"type": "Ready", "status": "True"}]
    kube.patch(f"{home}/pods/prometheus-main-0/status", {"status": status})
    for name, port in {"prometheus": 9090, "kube-state-metrics": STATE_METRICS_PORT}.items():
        metadata, ports = {"name": name, "labels": {"app": name}}, [{"name": "metrics", "port": port}]
        address = {"ip": ADDRESS, "targetRef": {"kind": "Pod", "namespace": NAMESPACE, "name": "prometheus-main-0"}}
        kube.call("POST", f"{home}/services", {"metadata": metadata, "spec": {"ports": ports}})
        subsets = [{"addresses": [address], "ports": ports}]
        kube.call("POST", f"{home}/endpoints", {"metadata": metadata, "subsets": subsets})
    monitor("kube-state-metrics")


if __name__ == "__main__":
    launch()
    for name in sys.argv[1:]:
        drop_scrapes(Node(name))
