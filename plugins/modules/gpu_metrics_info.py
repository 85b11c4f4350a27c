#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_metrics_info
short_description: Prove that each node's DCGM series reach Prometheus
version_added: 0.1.0
description:
  - Looks for fresh utilisation, temperature and power series for each GPU, with one query for all nodes.
  - Where some are missing, it names the first broken link of the exporter, its ServiceMonitor, the target and the
    series. It waits while that link may still heal.
  - It also reports a GPU that has two sources, and GPUs that kube-state-metrics does not show.
  - The task does not fail on findings.
author: gpuops.bringup maintainers
extends_documentation_fragment:
  - gpuops.bringup.options
  - gpuops.bringup.options.cluster
  - gpuops.bringup.options.hosts
options:
  nodes:
    description: The nodes to look at. Defaults to every GPU node. O(hosts) takes its place, if that is given.
    type: list
    elements: str
  prometheus:
    description:
      - Which Prometheus to ask. By default, the Prometheus operator's, through the API server's proxy.
    type: dict
    suboptions:
      url:
        description: The address of a Prometheus, or of anything with its query API, from where the task runs.
        type: str
      token:
        description: A bearer token for O(prometheus.url).
        type: str
      ca_file:
        description: Path of the CA certificate of O(prometheus.url).
        type: path
      service:
        description:
          - A Service to ask through the API server's proxy, as C(namespace/name:port).
          - Write C(namespace/https:name:port) for TLS, and add C(/prefix) for a route prefix.
        type: str
  timeout:
    description: Seconds to wait at most for a link that may still heal, such as the first scrape.
    type: int
    default: 240
"""

EXAMPLES = r"""
- name: Do the series of every GPU node reach the cluster's Prometheus?
  gpuops.bringup.gpu_metrics_info:
  delegate_to: localhost
  run_once: true
  register: metrics
  failed_when: metrics.nodes | rejectattr('status', 'eq', 'proved') | length > 0

- name: Ask by URL
  gpuops.bringup.gpu_metrics_info:
    prometheus:
      url: https://thanos.example.com
      token: "{{ thanos_token }}"
      ca_file: company-ca.crt
  delegate_to: localhost
  run_once: true
"""

RETURN = r"""
nodes:
  description: One entry for each node. Empty if there is no Prometheus to ask.
  returned: success
  type: list
  elements: dict
  contains:
    name:
      description: The Node's name.
      type: str
    status:
      description: V(proved) with all series, V(partial) with some, V(failed) after an error, or else V(unknown).
      type: str
    gpus:
      description: How many of its GPUs have series. Null if none were found.
      type: int
hosts:
  description: The Node name of each entry of O(hosts).
  returned: when there is a Prometheus to ask
  type: dict
findings:
  description: What is wrong or worth knowing, errors first. Each has C(code), C(severity), C(node), C(summary),
    C(evidence) and C(fix).
  returned: always
  type: list
  elements: dict
"""

from ..module_utils._entry import Call, Params, run_module
from ..module_utils._options import CLUSTER, HOSTS, NAMES, PROMETHEUS

ARGUMENTS: Params = {
    **CLUSTER,
    "nodes": NAMES,
    "hosts": HOSTS,
    "prometheus": PROMETHEUS,
    "timeout": {"type": "int", "default": 240},
}


def run(call: Call) -> Params:
    from ..module_utils._metrics.run import run as work

    return work(call)


if __name__ == "__main__":
    run_module(ARGUMENTS, run)
