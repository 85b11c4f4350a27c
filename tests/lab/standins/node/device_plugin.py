"""A device plugin on the kubelet's real socket. It checks its config and honours DEVICE_LIST_STRATEGY."""

import os
import re
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import yaml

FOLDER = "/var/lib/kubelet/device-plugins"
SOCKET = "nvidia-gpu.sock"
UUID = r"GPU-[0-9a-f-]{36}"


def field(number, data):
    """A length-delimited protobuf field, the only kind that these messages need."""
    data = data.encode() if isinstance(data, str) else data
    size = bytes([len(data)]) if len(data) < 128 else bytes([len(data) & 127 | 128, len(data) >> 7])
    return bytes([number << 3 | 2]) + size + data


def read_config():
    sharing = (yaml.safe_load(os.environ.get("CONFIG", "")) or {}).get("sharing", {}).get("timeSlicing")
    if sharing is None:
        return "nvidia.com/gpu", 1
    replicas = sharing["resources"][0]["replicas"]
    if not isinstance(replicas, int) or replicas < 2:
        sys.exit("error starting plugins: unable to load config: unmarshal error: number of replicas must be >= 2")
    return "nvidia.com/gpu" + (".shared" if sharing.get("renameByDefault") else ""), replicas


def list_and_watch(_request, _context):
    names = [f"{uuid}::{copy}" for uuid in re.findall(UUID, os.environ["GPUS"]) for copy in range(REPLICAS)]
    yield b"".join(field(1, field(1, name) + field(2, "Healthy")) for name in names)
    threading.Event().wait()


def allocate(request, _context):
    devices = ",".join(re.findall(UUID, request.decode("latin-1")))
    strategies = os.environ["DEVICE_LIST_STRATEGY"].split(",")
    answer = b""
    if "envvar" in strategies:
        answer += field(1, field(1, "NVIDIA_VISIBLE_DEVICES") + field(2, devices))
    if "cdi-annotations" in strategies:
        answer += field(4, field(1, "cdi.k8s.io/nvidia-device-plugin") + field(2, f"nvidia.com/gpu={devices}"))
    return field(1, answer)


RESOURCE, REPLICAS = read_config()
signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
handlers = {
    "GetDevicePluginOptions": grpc.unary_unary_rpc_method_handler(lambda *_: b""),
    "ListAndWatch": grpc.unary_stream_rpc_method_handler(list_and_watch),
    "Allocate": grpc.unary_unary_rpc_method_handler(allocate),
}
server = grpc.server(ThreadPoolExecutor(8), [grpc.method_handlers_generic_handler("v1beta1.DevicePlugin", handlers)])
Path(FOLDER, SOCKET).unlink(missing_ok=True)
server.add_insecure_port(f"unix://{FOLDER}/{SOCKET}")
server.start()
kubelet = grpc.insecure_channel(f"unix://{FOLDER}/kubelet.sock", [("grpc.default_authority", "localhost")])
kubelet.unary_unary("/v1beta1.Registration/Register")(field(1, "v1beta1") + field(2, SOCKET) + field(3, RESOURCE))
server.wait_for_termination()
