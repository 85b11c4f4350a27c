"""The exporter's Service and ServiceMonitor, as the GPU Operator makes them from the ClusterPolicy."""

NAME = "nvidia-dcgm-exporter"
LABELS = {"app": NAME}


class ExporterMonitor:
    def __init__(self, kube):
        self.kube = kube
        self.done = None

    def reconcile(self, policy, namespace):
        exporter = policy["spec"]["dcgmExporter"]
        settings = exporter.get("serviceMonitor", {})
        version = (policy["metadata"]["uid"], policy["metadata"]["generation"])
        if self.done == version or not self.kube.get("/apis/monitoring.coreos.com/v1"):
            return
        owner = {key: policy[key] for key in ("apiVersion", "kind")}
        owner |= {key: policy["metadata"][key] for key in ("name", "uid")}
        metadata = {"name": NAME, "labels": LABELS, "ownerReferences": [owner]}
        spec = {"selector": LABELS, "ports": [{"name": "gpu-metrics", "port": 9400}]}
        service = {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}
        self.kube.apply(f"/api/v1/namespaces/{namespace}/services", service)
        monitors = f"/apis/monitoring.coreos.com/v1/namespaces/{namespace}/servicemonitors"
        if exporter["enabled"] and settings.get("enabled"):
            endpoint = {key: settings[key] for key in ("interval", "scrapeTimeout", "relabelings") if key in settings}
            monitor = {
                "apiVersion": "monitoring.coreos.com/v1",
                "kind": "ServiceMonitor",
                "metadata": {**metadata, "labels": LABELS | settings.get("additionalLabels", {})},
                "spec": {"selector": {"matchLabels": LABELS}, "endpoints": [{"port": "gpu-metrics", **endpoint}]},
            }
            if not self.kube.apply(monitors, monitor):
                return
        else:
            self.kube.call("DELETE", f"{monitors}/{NAME}")
        self.done = version
