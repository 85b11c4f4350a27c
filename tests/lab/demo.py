"""`make demo`: two bare GPU nodes behind a proxy, brought up by the real site.yml."""

import json
import os
import shlex

from . import cluster, sandbox
from .node import Node
from .paths import INVENTORY, PROXY

kind = "simulated nodes (real ones need root)" if sandbox.simulated() else "real nodes"
print(f"Starting the lab: a real control plane, and two {kind} with stand-in GPUs, behind a proxy.", flush=True)
cluster.up(Node("gpu-1", gpus=4), Node("gpu-2"))
command = ["ansible-playbook", "-i", str(INVENTORY), "site.yml", "-e", json.dumps({"gpu_proxy": {"http": PROXY}})]
print(f"$ {shlex.join(command)}", flush=True)
os.execvp(command[0], command)
