"""A device plugin on the kubelet's real socket. It checks its config, and honours the strategies that it is given."""

import collections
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
UUID = r"(?:GPU|MIG)-[0-9a-f-]{36}"


def field(number, data):
    """A length-delimited protobuf field, the only kind that these messages need."""
    data = data.encode() if isinstance(data, str) else data
    size = bytes([len(data)]) if len(data) < 128 else bytes([len(data) & 127 | 128, len(data) >> 7])
    return bytes([number << 3 | 2]) + size + data


def resources():
    """The device IDs of each resource."""
    sharing = (yaml.safe_load(os.environ.get("CONFIG", "")) or {}).get("sharing", {})
    sharing = sharing.get("mps") or sharing.get("timeSlicing") or {}
    replicas = sharing["resources"][0]["replicas"] if sharing else 1
    if sharing and (not isinstance(replicas, int) or replicas < 2):
        sys.exit("error starting plugins: unable to load config: unmarshal error: number of replicas must be >= 2")
    found = collections.defaultdict(list)
    for gpu, *slices in (re.findall(UUID, text) for text in re.split("(?m)^GPU ", os.environ["GPUS"])[1:]):
        kind = "mig-1g.10gb" if slices and os.environ.get("MIG_STRATEGY") == "mixed" else "gpu"
        name = f"nvidia.com/{kind}" + (".shared" if sharing.get("renameByDefault") else "")
        found[name] += [f"{uuid}::{copy}" for uuid in slices or [gpu] for copy in range(replicas)]
    return found


def prefer(request, _context):
    """One at a time: a slice of the least used GPU, or of the most used one."""
    free, chosen = sorted(re.findall(rf"{UUID}::\d+(?=[\n\x18])", request.decode("latin-1"))), []
    pick = min if os.environ.get("SHARED_DEVICES_ALLOCATION_POLICY") == "packed" else max
    for _ in range(request[-1]):
        left = collections.Counter(name.partition("::")[0] for name in free)
        chosen.append(pick(free, key=lambda name, left=left: left[name.partition("::")[0]]))
        free.remove(chosen[-1])
    return field(1, b"".join(field(1, name) for name in chosen))


def allocate(request, _context):
    devices = ",".join(re.findall(UUID, request.decode("latin-1")))
    strategies = os.environ["DEVICE_LIST_STRATEGY"].split(",")
    answer = b""
    if "envvar" in strategies:
        answer += field(1, field(1, "NVIDIA_VISIBLE_DEVICES") + field(2, devices))
    if "cdi-annotations" in strategies:
        answer += field(4, field(1, "cdi.k8s.io/nvidia-device-plugin") + field(2, f"nvidia.com/gpu={devices}"))
    return field(1, answer)


def serve(socket, resource, names):
    def list_and_watch(_request, _context):
        yield b"".join(field(1, field(1, name) + field(2, "Healthy")) for name in names)
        threading.Event().wait()

    handlers = {
        "GetDevicePluginOptions": grpc.unary_unary_rpc_method_handler(lambda *_: b"\x10\x01"),  # It has preferences.
        "GetPreferredAllocation": grpc.unary_unary_rpc_method_handler(prefer),
        "ListAndWatch": grpc.unary_stream_rpc_method_handler(list_and_watch),
        "Allocate": grpc.unary_unary_rpc_method_handler(allocate),
    }
    server = grpc.server(
        ThreadPoolExecutor(8), [grpc.method_handlers_generic_handler("v1beta1.DevicePlugin", handlers)]
    )
    Path(FOLDER, socket).unlink(missing_ok=True)
    server.add_insecure_port(f"unix://{FOLDER}/{socket}")
    server.start()
    kubelet = grpc.insecure_channel(f"unix://{FOLDER}/kubelet.sock", [("grpc.default_authority", "localhost")])
    kubelet.unary_unary("/v1beta1.Registration/Register")(field(1, "v1beta1") + field(2, socket) + field(3, resource))
    return server


signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
servers = [serve(f"nvidia-gpu{index or ''}.sock", *item) for index, item in enumerate(resources().items())]
servers[0].wait_for_termination()
