#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_operator_release
short_description: Install or upgrade NVIDIA's GPU Operator, and wait for each node
version_added: 0.1.0
description:
  - Installs or upgrades the Helm release, with its namespace and proxy Secret. With nothing to change, it adds no
    revision.
  - The values are checked first, as by M(gpuops.bringup.gpu_operator_values_info), and against the cluster.
  - CRDs are upgraded with the chart. Of two runs at once one waits, and a run that was interrupted is taken over.
  - A release that someone else installed is adopted as it is. Edits of the ClusterPolicy are kept.
  - Values that someone else set on the release are kept. A value that an earlier run set, and this one does not, is
    removed.
  - Readiness is judged for each node, from its own pods and allocatable GPUs. A cause that cannot heal ends that node's
    wait at once.
  - Operator pods that were already stuck before the run are deleted once, so that they try again without their
    back-off.
author: gpuops.bringup maintainers
extends_documentation_fragment:
  - gpuops.bringup.options
  - gpuops.bringup.options.cluster
  - gpuops.bringup.options.chart
  - gpuops.bringup.options.proxy
  - gpuops.bringup.options.mirror
  - gpuops.bringup.options.values
  - gpuops.bringup.options.hosts
  - gpuops.bringup.options.release
options:
  derived_values:
    description: Values that count at the first install only, and are kept afterwards. Any setting wins over them.
    type: dict
    default: {}
  nodes:
    description:
      - The nodes to bring up. Defaults to every GPU node. O(hosts) takes its place and that of O(scope), if given.
      - A first install keeps the operator off all others, with the label C(nvidia.com/gpu.deploy.operands=false).
    type: list
    elements: str
  scope:
    description: All nodes of this run, failed ones included. A change that reaches any other is refused. Defaults to
      O(nodes).
    type: list
    elements: str
  wait:
    description: Wait until each node's GPUs are allocatable.
    type: bool
    default: true
  wait_timeout:
    description: Seconds to wait at most.
    type: int
    default: 1200
  state:
    description:
      - V(absent) uninstalls the release, and removes our Secrets, ConfigMaps and holds. The namespace and the CRDs go
        if we added them and nothing else uses them.
      - It refuses while GPU pods run, or if the operator serves a node that is not among O(hosts), O(scope) or
        O(nodes).
    type: str
    choices: [present, absent]
    default: present
  remove_adopted:
    description: Let O(state=absent) remove a release that this collection did not install.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Install the operator behind a proxy
  gpuops.bringup.gpu_operator_release:
    version: v26.7.0
    proxy:
      https: http://proxy.example.com:3128
    release_values:
      dcgmExporter:
        hostNetwork: true
  delegate_to: localhost
  run_once: true
"""

RETURN = r"""
action:
  description: V(install), V(upgrade) or V(none).
  returned: when O(state=present)
  type: str
name:
  description: The release's name.
  returned: when O(state=present)
  type: str
namespace:
  description: The release's namespace.
  returned: when O(state=present)
  type: str
version:
  description: The chart's version.
  returned: when O(state=present)
  type: str
release_values:
  description: The release's values, with secrets hidden.
  returned: when O(state=present)
  type: dict
nodes:
  description: After a wait, each node's C(name), C(status) (V(ready) or V(failed)), C(driver) version and
    C(allocatable) GPUs.
  returned: when O(state=present)
  type: list
  elements: dict
findings:
  description: What is wrong or worth knowing, errors first. Each has C(code), C(severity), C(node), C(summary),
    C(evidence) and C(fix).
  returned: always
  type: list
  elements: dict
"""

from ..module_utils._entry import Call, Params, run_module
from ..module_utils._options import CLUSTER, HOSTS, NAMES, RELEASE

ARGUMENTS: Params = {
    **CLUSTER,
    **RELEASE,
    "derived_values": {"type": "dict", "default": {}},
    "nodes": NAMES,
    "scope": NAMES,
    "hosts": HOSTS,
    "remove_adopted": {"type": "bool", "default": False},
    "wait": {"type": "bool", "default": True},
    "wait_timeout": {"type": "int", "default": 1200},
    "state": {"choices": ["present", "absent"], "default": "present"},
}


def run(call: Call) -> Params:
    from ..module_utils._release.run import run as install
    from ..module_utils._release.uninstall import run as uninstall

    return install(call) if call.params["state"] == "present" else uninstall(call)


if __name__ == "__main__":
    run_module(ARGUMENTS, run)
