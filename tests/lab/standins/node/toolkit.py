"""The operator's toolkit: installs the runtime, adds a containerd drop-in, and undoes that when stopped."""

import copy
import os
import shutil
import signal
import socket
import struct
import subprocess
import sys
from pathlib import Path

import tomlkit

CRI = "io.containerd.grpc.v1.cri"
BINARY = Path("/usr/local/nvidia/toolkit/nvidia-container-runtime")
MAIN = Path(os.environ.get("CONTAINERD_CONFIG", "/etc/containerd/config.toml"))
DROP_IN = Path("/etc/containerd/conf.d/99-nvidia.toml")


def signal_containerd():
    path = os.environ.get("CONTAINERD_SOCKET", "/run/containerd/containerd.sock")
    with socket.socket(socket.AF_UNIX) as connection:
        if connection.connect_ex(path):
            sys.exit("unable to dial: dial unix /runtime/sock-dir/containerd.sock: connect: no such file or directory")
        pid, _, _ = struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    os.kill(pid, signal.SIGHUP)


signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
BINARY.parent.mkdir(parents=True, exist_ok=True)
shutil.copy("/opt/standins/nvidia-container-runtime", BINARY)
cri = tomlkit.parse(subprocess.check_output(["containerd", "config", "dump"])).unwrap()["plugins"][CRI]
runtimes = cri["containerd"]["runtimes"]
runtimes["nvidia"] = copy.deepcopy(runtimes["runc"])
runtimes["nvidia"]["options"]["BinaryName"] = str(BINARY)
if os.environ["NVIDIA_RUNTIME_SET_AS_DEFAULT"] == "true":
    cri["containerd"]["default_runtime_name"] = "nvidia"
DROP_IN.parent.mkdir(exist_ok=True)
DROP_IN.write_text(tomlkit.dumps({"version": 2, "plugins": {CRI: cri}}))
if "imports" not in MAIN.read_text():
    MAIN.write_text(f'imports = ["{DROP_IN.parent}/*.toml"]\n{MAIN.read_text()}')
signal_containerd()
print("Waiting for signal", flush=True)
signal.sigwait({signal.SIGTERM})
DROP_IN.unlink()
signal_containerd()
