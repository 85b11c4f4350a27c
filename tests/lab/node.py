"""A node: systemd, sshd, containerd and a kubelet in namespaces of their own, with stand-in GPUs."""

import dataclasses
import json
import shutil
import uuid
from pathlib import Path

from . import cgroups, images, network
from .kube import kubeconfig
from .paths import CA, DEBIAN, KUBERNETES, SOURCE, STATE, SUBNET
from .processes import pid_of, run, start, until

SSH_KEY = STATE / "ssh-key"
HOST_DRIVER = "580.178.04"
EXPORTER_UNIT = "nvidia-dcgm-exporter.service"

MODELS = {"H100": ("0x2330", "NVIDIA H100 80GB HBM3", "81559"), "GB10": ("0x2e12", "NVIDIA GB10", "[N/A]")}


@dataclasses.dataclass
class Node:
    """`name` ends in a number, which is unique in the lab and gives the node its address."""

    name: str
    gpus: int = 2
    driver: bool = False
    toolkit: bool = False
    exporter: bool = False
    wrong_gpu: int | None = None  # This GPU gets its sums wrong.
    mig: tuple[int, ...] = ()  # How many MIG slices the first GPUs have.
    taint: str = ""
    model: str = "H100"
    docker: bool = False  # A Docker beside the kubelet's containerd.
    rke2: str = ""  # "server" or "agent": containerd then runs under a stand-in for RKE2.
    images: bool = True  # Without them, it has only the pause image, and must pull the rest.

    @property
    def number(self):
        return int(self.name.rpartition("-")[2])

    @property
    def address(self):
        return f"{SUBNET}.{10 + self.number}"

    @property
    def root(self):
        return STATE / "nodes" / self.name / "root"

    @property
    def socket(self):
        return "/run/k3s/containerd/containerd.sock" if self.rke2 else "/run/containerd/containerd.sock"

    def path(self, name):
        return self.root / name.lstrip("/")

    def write(self, name, text):
        self.path(name).parent.mkdir(parents=True, exist_ok=True)
        self.path(name).write_text(text)

    def sh(self, script):
        """Run a shell script on the node, as root."""
        parent = pid_of(self.name)
        init = Path(f"/proc/{parent}/task/{parent}/children").read_text().strip()
        return run("nsenter", "--all", f"--target={init}", "/bin/sh", "-c", f"PATH=/usr/sbin:/usr/bin; {script}")

    def boot(self):
        self._lay_out()
        self._plug_in_gpus()
        folders = [cgroups.child(parent, self.name) for parent in cgroups.of_this_lab()]
        network.attach(self.name, self.address)
        network.route_to(f"10.244.{self.number}.0/24", self.address)
        self._start(folders)

    def power_on(self):
        """After its processes were killed: boot it again, with /etc as it was."""
        cgroups.remove([parent / self.name for parent in cgroups.of_this_lab()])
        self._start([cgroups.child(parent, self.name) for parent in cgroups.of_this_lab()])
        self.finish()

    def _start(self, folders):
        unshare = ["unshare", "--mount", "--uts", "--ipc", "--pid", "--kill-child"]
        start(
            self.name, *network.inside(self.name), *unshare, "sh", SOURCE / "boot.sh", self.root, KUBERNETES, *folders
        )

    def finish(self):
        """Wait for containerd, install what the node is to have, and start its kubelet."""
        until(f"{self.name} to boot", lambda: self.sh(f"test -S {self.socket} && echo up"))
        if self.docker:
            self.sh("systemctl start docker && docker load --input /var/lib/lab/images.tar")
        self.sh(f"ctr --address {self.socket} -n k8s.io images import /var/lib/lab/images.tar")
        if self.driver:
            self.sh(f"/opt/standins/install-driver {HOST_DRIVER} /")
        if self.toolkit:
            self.sh("cp /opt/standins/nvidia-container-runtime /usr/bin/")
        if self.exporter:
            self.sh(
                f"ln -s /opt/standins/dcgm-exporter /usr/bin/; systemctl enable --now /opt/standins/{EXPORTER_UNIT}"
            )
        self.sh("systemctl start kubelet")

    def _lay_out(self):
        upper, work = self.root.with_name("upper"), self.root.with_name("work")
        for folder in (self.root, upper, work):
            folder.mkdir(parents=True)
        run("mount", "-t", "overlay", "node", "-o", f"lowerdir={DEBIAN},upperdir={upper},workdir={work}", self.root)
        self.path("etc/os-release").unlink()
        shutil.copytree(SOURCE / "rootfs", self.root, dirs_exist_ok=True, copy_function=shutil.copyfile)
        shutil.copytree(SOURCE / "standins/node", self.path("opt/standins"))
        self.path("etc/sudoers").chmod(0o440)
        self.write("etc/hostname", f"{self.name}\n")
        self.write("etc/hosts", f"127.0.0.1 localhost\n{self.address} {self.name}\n")
        self.write("etc/resolv.conf", "")
        self.write("etc/machine-id", f"{uuid.uuid4().hex}\n")
        self.write("etc/ssh/authorized_keys", SSH_KEY.with_suffix(".pub").read_text())
        shutil.copy(SSH_KEY, self.path("etc/ssh/host_key"))
        self.write("etc/kubernetes/ca.crt", CA.read_text())
        self.write("etc/kubernetes/kubeconfig", kubeconfig(ca="/etc/kubernetes/ca.crt"))
        taint = f"--register-with-taints={self.taint}" if self.taint else ""
        static_pods = "/var/lib/rancher/rke2/agent/pod-manifests" if self.rke2 else "/etc/kubernetes/manifests"
        self.path(static_pods).mkdir(parents=True)
        flags = f"--container-runtime-endpoint=unix://{self.socket} --pod-manifest-path={static_pods}"
        self.write("etc/default/kubelet", f"KUBELET_ARGS=--node-ip={self.address} {flags} {taint}\n")
        if self.rke2:
            self._become_rke2()
        pods = {"type": "ptp", "ipam": {"type": "host-local", "subnet": f"10.244.{self.number}.0/24"}}
        pods["ipam"]["routes"] = [{"dst": f"{SUBNET}.0/24"}]
        self.write(
            "etc/cni/net.d/10-lab.conflist", json.dumps({"cniVersion": "0.4.0", "name": "lab", "plugins": [pods]})
        )
        self.path("var/lib/lab").mkdir()
        shutil.copy(images.ARCHIVE if self.images else images.PAUSE_ARCHIVE, self.path("var/lib/lab/images.tar"))

    def _become_rke2(self):
        units, name = self.path("etc/systemd/system"), f"rke2-{self.rke2}.service"
        shutil.copy(SOURCE / "standins/node/rke2.service", units / name)
        (units / "containerd.service").unlink()
        for unit in (units / "multi-user.target", units / "kubelet.service"):
            unit.write_text(unit.read_text().replace("containerd.service", name))
        self.path("var/lib/rancher/rke2/bin").mkdir()
        self.path("var/lib/rancher/rke2/bin/containerd").symlink_to("/usr/bin/containerd")

    def _plug_in_gpus(self):
        """The PCI bus as sysfs shows it, and what a driver would learn from each card."""
        self.path("var/lib/lab/pci").mkdir()
        images.build_libcuda(self.path("var/lib/lab/libcuda.so.1"))
        device, model, memory = MODELS[self.model]
        for index in range(self.gpus):
            folder = f"var/lib/lab/pci/0000:{0x10 + index:02x}:00.0"
            for name, text in {"vendor": "0x10de", "device": device, "class": "0x030200"}.items():
                self.write(f"{folder}/{name}", f"{text}\n")
            card = f"UUID=GPU-{uuid.uuid4()}\nINDEX={index}\nBUS=0000{Path(folder).name.upper()}\n"
            slices = (f"MIG-{uuid.uuid4()}" for _ in range(sum(self.mig[index : index + 1])))
            card += f"SLICES='{' '.join(slices)}'\n"
            self.write(
                f"{folder}/card", f"{card}NAME='{model}'\nMEMORY='{memory}'\nERROR={int(index == self.wrong_gpu)}\n"
            )
