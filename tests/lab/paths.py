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
POSIX = CACHE / "posix-collection"
CLUSTER_HOST = CACHE / "cluster-host"
NEW_PYTHON = CACHE / "python313"
WRAPPERS = CACHE / "bin"

# On a tmpfs that exists only inside the sandbox.
RUN = Path("/run/lab")
SECOND = "LAB_SECOND" in os.environ  # This process belongs to the cluster of `second.py`.
STATE = RUN / ("second" if SECOND else "cluster")
CA = STATE / "ca.crt"
KUBECONFIG = STATE / "kubeconfig"
INVENTORY = (STATE if SECOND else RUN / "inventory") / "hosts.yml"  # Molecule needs the folder from the start.
CHART = STATE / "chart"

SUBNET = "192.0.2"
SECOND_CONTROL_PLANE = f"{SUBNET}.9"
CONTROL_PLANE = SECOND_CONTROL_PLANE if SECOND else f"{SUBNET}.1"
API = f"https://{CONTROL_PLANE}:6443"
PROXY_ADDRESS = f"{SUBNET}.2"
PROXY = f"http://{PROXY_ADDRESS}:3128"


def helm_folder(major):
    return CACHE / f"helm{major}" / "bin"
