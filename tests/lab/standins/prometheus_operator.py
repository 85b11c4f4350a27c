"""The Prometheus operator's work: the ServiceMonitors that a Prometheus selects become its scrape config.

Beside it run what a monitoring stack has: kube-state-metrics, and a gate that wants TLS and a token.
"""

import http.server
import itertools
import json
import re
import ssl
import threading
import time
import traceback
from urllib.parse import urlencode

import urllib3

from ..kube import Kube
from ..monitoring import ADDRESS, CONFIG, GATE_CA, GATE_PORT, GROUP, LOCATION, STATE_METRICS_PORT, TOKEN, URL

META = "__meta_kubernetes_"
kube = Kube()


def selected(collection, selector):
    """The API server does the matching. No selector takes nothing, and an empty one everything."""
    if selector is None:
        return []
    forms = {"In": "{} in ({})", "NotIn": "{} notin ({})", "Exists": "{}", "DoesNotExist": "!{}"}
    terms = [f"{key}={value}" for key, value in selector.get("matchLabels", {}).items()]
    terms += [
        forms[rule["operator"]].format(rule["key"], ",".join(rule.get("values", ())))
        for rule in selector.get("matchExpressions", ())
    ]
    return kube.items(f"{collection}?{urlencode({'labelSelector': ','.join(terms)})}")


def config(prometheus):
    spec = prometheus["spec"]
    own = {"matchLabels": {"kubernetes.io/metadata.name": prometheus["metadata"]["namespace"]}}
    namespaces = selected("/api/v1/namespaces", spec.get("serviceMonitorNamespaceSelector", own))
    jobs = [
        job(monitor, index, endpoint)
        for monitor in selected(f"/apis/{GROUP}/servicemonitors", spec.get("serviceMonitorSelector"))
        if any(item["metadata"]["name"] == monitor["metadata"]["namespace"] for item in namespaces)
        for index, endpoint in enumerate(monitor["spec"]["endpoints"])
    ]
    return {"global": {"scrape_interval": spec["scrapeInterval"]}, "scrape_configs": jobs}


def job(monitor, index, endpoint):
    namespace = monitor["metadata"]["namespace"]
    keep = {f"service_label_{key}": value for key, value in monitor["spec"]["selector"]["matchLabels"].items()}
    keep["endpoint_port_name"] = endpoint["port"]
    rules = [
        {"action": "keep", "source_labels": [META + re.sub(r"\W", "_", label)], "regex": value}
        for label, value in keep.items()
    ]
    copied = {"namespace": "namespace", "service": "service_name", "job": "service_name", "pod": "pod_name"}
    rules += [{"source_labels": [META + source], "target_label": label} for label, source in copied.items()]
    times = {"interval": "scrape_interval", "scrapeTimeout": "scrape_timeout"}
    return {
        "job_name": f"serviceMonitor/{namespace}/{monitor['metadata']['name']}/{index}",
        "file_sd_configs": [{"files": [discover(namespace)]}],
        "relabel_configs": rules + snake_case(endpoint.get("relabelings", ())),
        "metric_relabel_configs": snake_case(endpoint.get("metricRelabelings", ())),
        **{name: endpoint[key] for key, name in times.items() if key in endpoint},
    }


def discover(namespace):
    """Debian builds Prometheus without Kubernetes discovery. This writes what its role `endpoints` would find."""
    groups = []
    for item in kube.items(f"/api/v1/namespaces/{namespace}/endpoints"):
        service = {f"service_label_{key}": value for key, value in item["metadata"].get("labels", {}).items()}
        service |= {"namespace": namespace, "service_name": item["metadata"]["name"]}
        for subset in item.get("subsets", ()):
            addresses = [*subset.get("addresses", ()), *subset.get("notReadyAddresses", ())]
            for address, port in itertools.product(addresses, subset["ports"]):
                pod = {
                    "pod_name": address.get("targetRef", {}).get("name", ""),
                    "pod_node_name": address.get("nodeName", ""),
                }
                found = {**service, **pod, "endpoint_port_name": port["name"]}
                labels = {META + re.sub(r"\W", "_", key): value for key, value in found.items()}
                groups.append({"targets": [f"{address['ip']}:{port['port']}"], "labels": labels})
    file, text = CONFIG.with_name(f"targets-{namespace}.json"), json.dumps(groups)
    if not file.exists() or file.read_text() != text:
        file.with_suffix(".new").write_text(text)
        file.with_suffix(".new").rename(file)
    return str(file)


def snake_case(rules):
    return [{re.sub("([A-Z])", r"_\1", key).lower(): value for key, value in rule.items()} for rule in rules]


class Handler(http.server.BaseHTTPRequestHandler):
    def answer(self, status, body, kind="text/plain"):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body)


class StateMetrics(Handler):
    def do_GET(self):
        lines = [
            f'kube_node_status_allocatable{{node="{node["metadata"]["name"]}",resource="{label}"}} {amount}\n'
            for node in kube.items("/api/v1/nodes")
            for name, amount in node["status"]["allocatable"].items()
            for label in [re.sub(r"\W", "_", name)]
            if amount.isdigit()
        ]
        self.answer(200, "".join(lines).encode())


class Gate(Handler):
    def do_GET(self):
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            return self.answer(401, b"Unauthorized")
        answer = urllib3.request("GET", URL + self.path)
        return self.answer(answer.status, answer.data, answer.headers["Content-Type"])


def main():
    plain = http.server.ThreadingHTTPServer((ADDRESS, STATE_METRICS_PORT), StateMetrics)
    gate = http.server.ThreadingHTTPServer((ADDRESS, GATE_PORT), Gate)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(GATE_CA, GATE_CA.with_suffix(".key"))
    gate.socket = context.wrap_socket(gate.socket, server_side=True)
    for server in (plain, gate):
        threading.Thread(target=server.serve_forever).start()
    loaded = None
    while True:
        try:
            prometheus = kube.get(LOCATION)
            if prometheus and (wanted := config(prometheus)) != loaded:
                CONFIG.write_text(json.dumps(wanted))
                print(urllib3.request("POST", f"{URL}/-/reload").data, flush=True)
                loaded = wanted
        except (RuntimeError, urllib3.exceptions.HTTPError):
            traceback.print_exc()
        time.sleep(0.5)


if __name__ == "__main__":
    main()
