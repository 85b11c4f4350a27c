"""Stand-in images, made from busybox and `standins/image`, under the names that the chart asks for."""

import functools
import hashlib
import io
import json
import platform
import tarfile

import yaml

from . import outside
from .paths import DEBIAN, SOURCE, STATE
from .processes import run

ARCHIVE, PAUSE_ARCHIVE = STATE / "images.tar", STATE / "pause.tar"
PAUSE = "registry.example.com/pause:3.10"
VECTORADD = "nvcr.io/nvidia/k8s/cuda-sample:vectoradd-cuda12.5.0-ubuntu22.04"
OWN_VECTORADD = "registry.example.com/vectoradd:1"
SILENT = "registry.example.com/true:1"  # Ends well, and proves nothing.
MANUAL_EXPORTER = "nvcr.io/nvidia/k8s/dcgm-exporter:3.3.5-3.4.0-ubuntu22.04"
MANUAL_PLUGIN = "nvcr.io/nvidia/k8s-device-plugin:v0.11.0"
NODE_OS = "ubuntu24.04"
_PATH = "PATH=/usr/bin:/bin"
OPERANDS = ("operator", "validator", "toolkit", "devicePlugin", "dcgmExporter", "gfd", "migManager")


def build_libcuda(file):
    run("tcc", "-shared", "-nostdlib", "-o", file, SOURCE / "standins/libcuda.c")


def build():
    for archive, wanted in ((ARCHIVE, None), (PAUSE_ARCHIVE, [PAUSE])):
        files, manifest = {"layer.tar": layer()}, []
        for index, (names, config) in enumerate(configs()[: wanted and 1]):
            files[f"{index}.json"] = config
            manifest.append({"Config": f"{index}.json", "RepoTags": wanted or names, "Layers": ["layer.tar"]})
        files["manifest.json"] = json.dumps(manifest).encode()
        with tarfile.open(archive, "w") as tar:
            for name, data in files.items():
                entry = tarfile.TarInfo(name)
                entry.size = len(data)
                tar.addfile(entry, io.BytesIO(data))


@functools.cache
def configs():
    """Each image's names, and its config. All have the same one layer."""
    from_chart = of_chart(outside.WEB / f"nvidia/gpu-operator-{outside.VERSION}.tgz")
    nfd = [name for name in from_chart if "node-feature-discovery" in name]
    images = [
        ([PAUSE, MANUAL_PLUGIN, *(name for name in from_chart if name not in nfd)], {"Entrypoint": ["idle"]}),
        ([MANUAL_EXPORTER], {"Entrypoint": ["dcgm-exporter-entrypoint.sh"]}),
        (nfd, {"User": "65534"}),
        ([SILENT], {"Entrypoint": ["true"]}),
        # NVIDIA's CUDA images set this variable too.
        ([VECTORADD, OWN_VECTORADD], {"Entrypoint": ["vectoradd"], "Env": [_PATH, "NVIDIA_VISIBLE_DEVICES=all"]}),
    ]
    common = {
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
        "os": "linux",
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer()).hexdigest()}"]},
    }
    return [(names, json.dumps({**common, "config": {"Env": [_PATH], **more}}).encode()) for names, more in images]


def name_of(component):
    return f"{component['repository']}/{component['image']}:{component['version']}"


def of_chart(chart):
    documents = [item for item in yaml.safe_load_all(run("helm", "template", chart)) if item]
    policy = next(item["spec"] for item in documents if item["kind"] == "ClusterPolicy")
    pods = [
        item["spec"]["template"]["spec"] for item in documents if item["kind"] in ("Deployment", "DaemonSet", "Job")
    ]
    driver = policy["driver"]
    return sorted(
        {container["image"] for pod in pods for container in pod["containers"]}
        | {name_of(policy[name]) for name in OPERANDS if "image" in policy.get(name, ())}
        | {name_of(driver["manager"])}
        | {
            f"{name_of({**driver, 'version': version})}-{NODE_OS}"
            for version in (driver["version"], outside.NEXT_DRIVER, outside.BAD_DRIVER)
        }
    )


@functools.cache
def layer():
    busybox = DEBIAN / "usr/bin/busybox"
    links = {f"bin/{applet}": "busybox" for applet in run(busybox, "--list").split() if applet != "busybox"}
    links |= {f"bin/{name}": "healthy" for name in ("gpu-operator", "nfd-master", "nfd-worker", "nfd-gc")}
    links |= {f"usr/bin/{name}": "/bin/hook" for name in ("manage-crds", "cleanup-gpuclusters")}
    links |= {"bin/dcgm-exporter-entrypoint.sh": "idle"}
    links |= {"bin/kubectl": "hook", "cuda-samples/sample": "/bin/vectoradd"}
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as tar:
        tar.add(SOURCE / "standins/image", ".", filter=_world_readable)
        tar.add(busybox, "bin/busybox")
        for name, target in links.items():
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = tarfile.SYMTYPE, target
            tar.addfile(entry)
    return data.getvalue()


def _world_readable(entry):
    entry.mode, entry.uid, entry.gid = 0o755, 0, 0
    return entry
