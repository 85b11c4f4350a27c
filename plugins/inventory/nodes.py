# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: nodes
short_description: A cluster's nodes as hosts that are never visited
version_added: 0.1.0
description:
  - Puts each Node that a selector takes into a group, with C(gpu_ssh=false). The collection's playbooks then work from
    what the cluster knows, and say which host checks they skip.
author: gpuops.bringup maintainers
options:
  plugin:
    description: Marks the file as one for this plugin.
    required: true
    choices: [gpuops.bringup.nodes]
  selector:
    description: A label selector, as C(kubectl get nodes --selector) takes it.
    type: str
    required: true
  kubeconfig:
    description: Path of the kubeconfig, from this file. It becomes the hosts' C(gpu_kubeconfig). The default is as for
      the modules.
    type: str
  context:
    description: The kubeconfig's context. It becomes the hosts' C(gpu_context).
    type: str
  group:
    description: The group for the hosts.
    type: str
    default: gpu_nodes
"""

EXAMPLES = r"""
plugin: gpuops.bringup.nodes
selector: pool=gpu
kubeconfig: ~/.kube/production
"""

import os
from typing import Any

from ansible.errors import AnsibleParserError
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.plugins.inventory import BaseInventoryPlugin

from ..module_utils._entry import Call, Params, attempt
from ..module_utils._findings import Finding, result
from ..module_utils._options import CLUSTER


class InventoryModule(BaseInventoryPlugin):
    NAME = "gpuops.bringup.nodes"

    def parse(self, inventory: Any, loader: Any, path: str, cache: bool = True) -> None:
        super().parse(inventory, loader, path, cache)
        self._read_config_data(path)
        given = {name: self.get_option(name) for name in ("kubeconfig", "context") if self.get_option(name)}
        if "kubeconfig" in given:
            given["kubeconfig"] = os.path.join(os.path.dirname(path), os.path.expanduser(given["kubeconfig"]))
        params = ArgumentSpecValidator(CLUSTER).validate(given).validated_parameters
        found = attempt(_select, Call({**params, "selector": self.get_option("selector")}))
        if found.get("failed"):
            raise AnsibleParserError(found["msg"])
        group = inventory.add_group(self.get_option("group"))
        for name in found["names"]:
            inventory.add_host(name, group)
            for key, value in {**given, "ssh": False, "node_name": name}.items():
                inventory.set_variable(name, f"gpu_{key}", value)


def _select(call: Call) -> Params:
    from ..module_utils._cluster.api import Api
    from ..module_utils._cluster.resources import NODES, Query

    selector = call.params["selector"].strip()
    found = Api(call.params).list(Query(NODES, labels=selector)) if selector else []
    none = Finding("no-hosts-matched", f"no Node has the labels `{selector}`", "see `kubectl get nodes --show-labels`")
    return result([] if found else [none], names=[node["metadata"]["name"] for node in found])
