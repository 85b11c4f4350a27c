"""What the pods of one simulated node do. Each container's fate follows from what the others have provided."""

import dataclasses
import re
import shutil

from .images import VECTORADD
from .node import HOST_DRIVER
from .paths import SOURCE

GPU = "nvidia.com/gpu"
OTHERS = "lab.example.com/other"  # A label of pods that the simulator does not watch.
FAULT = "lab.example.com/fault"  # An annotation of a Node.
REPLICAS = f"{GPU}.replicas"  # A label, which a node's own device plugin follows.
FAULTS = {
    "down": "the kubelet is silent, and the node NotReady",
    "driver-build": "the driver container finds no kernel headers",
    "no-injection": "the nvidia runtime is plain runc",
    "plugin-crash": "the device plugin refuses its config",
    "hang": "vectoradd never ends",
    "wrong": "every GPU gets its sums wrong",
    "ecc": "every GPU shows pods 37 uncorrected ECC errors",
}
_RUNTIME = "/usr/local/nvidia/toolkit/nvidia-container-runtime"
_HANDLER = f"""
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes]
runc = {{runtime_type = "io.containerd.runc.v2"}}
nvidia = {{runtime_type = "io.containerd.runc.v2", options = {{BinaryName = "{_RUNTIME}"}}}}
"""
_NO_SMI = 'Error: error validating toolkit installation: exec: "nvidia-smi": executable file not found in $PATH'
_NO_MEMORY = "[Vector addition of 50000 elements]\nFailed to allocate device vector A (error code {})!\n"
_ADDED = """[Vector addition of 50000 elements]
Copy input data from the host memory to the CUDA device
CUDA kernel launch with 196 blocks of 256 threads
Copy output data from the CUDA device to the host memory
"""


@dataclasses.dataclass(frozen=True)
class Fate:
    """`code` is None while it runs. A container that cannot start has a reason to be `waiting`."""

    code: int | None = None
    log: str = ""
    waiting: str = ""


def install_driver(node, version, folder):
    program = (SOURCE / "standins/node/nvidia-smi").read_text().replace("@VERSION@", version)
    node.write(f"{folder}/nvidia-smi", program)
    node.path(f"{folder}/nvidia-smi").chmod(0o755)
    node.write("sys/module/nvidia/version", f"{version}\n")
    for index, card in enumerate(_card_files(node)):
        node.write(f"dev/nvidia{index}", f"{card.read_text()}MODULE={version}\n")


def _card_files(node):
    return sorted(node.path("var/lib/lab/pci").glob("*/card"))


def script_of(container):
    return " ".join((*container.get("command", ()), *container.get("args", ())))


def gpus_of(container):
    return int(container.get("resources", {}).get("limits", {}).get(GPU, 0))


class Machine:
    """`has` is what the node's running containers provide: driver, toolkit, validated, plugin."""

    def __init__(self, node, images):
        self.node, self.images = node, {*images, "vectoradd"}  # The baselines use that short name.
        self.cards = [dict(re.findall(r"(\w+)='?([^'\n]*)", file.read_text())) for file in _card_files(node)]
        self.own = {"driver"} if node.path("opt/bin/nvidia-smi").exists() else set()
        if node.path("var/lib/lab/advertised").exists():
            self.own |= {"toolkit", "plugin"}
        self.has, self.fault, self.driver, self.replicas = set(self.own), None, HOST_DRIVER, 1

    @property
    def has_handler(self):
        return "toolkit" in self.has

    @property
    def injects(self):
        return self.has_handler and "driver" in self.has and self.fault != "no-injection"

    def run(self, pod, container, cards):
        script, image = script_of(container), container["image"]
        if image not in self.images:
            reason = f'failed to resolve reference "{image}": {image}: not found'
            return Fate(log=f'failed to pull and unpack image "{image}": {reason}', waiting="ErrImagePull")
        if step := re.search(r"validate (\w+)", script):
            return self._validate(step[1])
        if "chroot /host nvidia-smi" in script:
            return self._look()
        if image in (VECTORADD, "vectoradd"):
            return self._vectoradd(script, cards)
        if "driver-manager" in script:
            if "driver" not in self.own:
                return Fate(0)
            self.node.write("var/lib/lab/pre-installed", "")
        elif fate := self._operand(container):
            return fate
        ends = pod["spec"]["restartPolicy"] != "Always" and not image.endswith("pause:3.10")
        return Fate(0 if ends else None)

    def write_files(self, before):
        """What the operator's driver and toolkit leave on the host, where its facts are read."""
        came, went = self.has - before, before - self.has
        if "driver" in came:
            install_driver(self.node, self.driver, "run/nvidia/driver/usr/bin")
        if "driver" in went:
            shutil.rmtree(self.node.path("run/nvidia/driver"))
            shutil.rmtree(self.node.path("sys/module"))
        if "toolkit" in came:
            self.node.write(_RUNTIME, "")
        if "toolkit" in came | went:
            config = self.node.path("etc/containerd/config.toml")
            config.write_text(config.read_text().replace(_HANDLER, "") + _HANDLER * ("toolkit" in came))

    def _operand(self, container):
        env = {item["name"]: item.get("value", "") for item in container.get("env", ())}
        if "DRIVER_VERSION" in env:
            if self.fault == "driver-build":
                return Fate(1, "Updating the package cache...\nCould not resolve Linux kernel version\n")
            self.driver = env["DRIVER_VERSION"]
            self.has.add("driver")
        elif container["name"] == "nvidia-container-toolkit-ctr":
            self.has.add("toolkit")
        elif container["name"] == "nvidia-device-plugin":
            sliced = re.search(r"replicas\W+(\d+)", env.get("CONFIG", ""))
            if self.fault == "plugin-crash" or (sliced and int(sliced[1]) < 2):
                reason = "unable to load config: unmarshal error: number of replicas must be >= 2"
                return Fate(1, f"error starting plugins: {reason}\n")
            self.replicas = int(sliced[1]) if sliced else 1
            self.has.add("plugin")
        return None

    def _validate(self, step):
        if step == "toolkit":
            if not self.injects:
                return Fate(1, f'level=info msg="{_NO_SMI}"\n'.replace('"nvidia-smi"', r"\"nvidia-smi\""))
            self.has.add("validated")
        needs = {"driver": "driver", "wait": "validated", "plugin": "plugin"}.get(step)
        return Fate(None if needs and needs not in self.has else 0)

    def _look(self):
        """What a pod with the host's root sees of its driver."""
        if "driver" in self.own:
            lines = ["code 0", f"said {HOST_DRIVER}", *(f"gpu {card['BUS']}, Disabled" for card in self.cards)]
        else:
            lines = ["code 127", "said chroot: can't execute 'nvidia-smi': No such file or directory"]
        lines += ["module loaded"] * ("driver" in self.has) + ["operator was here"] * ("validated" in self.has)
        return Fate(0, "\n".join([*lines, "end of look\n"]))

    def _vectoradd(self, script, cards):
        if self.fault == "hang":
            return Fate()
        if not self.injects:
            return Fate(1, _NO_MEMORY.format("CUDA driver version is insufficient for CUDA runtime version"))
        if not cards:
            return Fate(1, _NO_MEMORY.format("no CUDA-capable device is detected"))
        listed = "".join(f"GPU {index}: {card['NAME']} (UUID: {card['UUID']})\n" for index, card in enumerate(cards))
        if "--query-gpu=driver_version" in script:
            errors = f", {37 * (self.fault == 'ecc')}" if ",ecc.errors.uncorrected.volatile.total" in script else ""
            listed += f"{self.driver}{errors}\n" * len(cards)
        log = (listed if "nvidia-smi" in script else "") + _ADDED
        if cards[0]["ERROR"] == "1" or self.fault == "wrong":
            return Fate(1, f"{log}Result verification failed at element 0!\n")
        return Fate(0, f"{log}Test PASSED\nDone\n")
