"""Where the lab keeps things, and the addresses of its closed network."""

import os
from pathlib import Path

SOURCE = Path(__file__).resolve().parent
PROJECT = SOURCE.parents[1]
CACHE = Path(os.environ.get("GPUOPS_CACHE", PROJECT / ".cache")).resolve()
DEBIAN = CACHE / "debian"
KUBERNETES = CACHE / "kubernetes"
BROWSER = CACHE / "browser"
PROMETHEUS = CACHE / "prometheus"
WRAPPERS = CACHE / "bin"

# On a tmpfs that exists only inside the sandbox.
RUN = Path("/run/lab")
STATE = RUN / "cluster"
CA = STATE / "ca.crt"
KUBECONFIG = STATE / "kubeconfig"
INVENTORY = RUN / "inventory" / "hosts.yml"  # Its folder is there from the start, for Molecule.
CHART = STATE / "chart"

SUBNET = "192.0.2"
CONTROL_PLANE = f"{SUBNET}.1"
API = f"https://{CONTROL_PLANE}:6443"
PROXY_ADDRESS = f"{SUBNET}.2"
PROXY = f"http://{PROXY_ADDRESS}:3128"


def helm_folder(major):
    return CACHE / f"helm{major}" / "bin"
