"""Each test runs on a made-up H100 host, and on the recording of a real one if that is there."""

import json
import os
import shutil
import subprocess
from dataclasses import asdict

import pytest

from plugins.module_utils._host import cuda, smi
from plugins.module_utils._host.facts import gather
from plugins.module_utils._host.faults import faults, self_tested
from plugins.module_utils._host.model import Driver, HostFacts
from plugins.module_utils._model.gpu import Gpu
from plugins.module_utils._programs import recognise
from tests.lab import images
from tests.lab.paths import CACHE, PROJECT
from tests.unit.hosts import VERSION, Host

ADDRESS, UUID = "0000:00:06.0", "GPU-11111111-2222-3333-4444-555555555555"
DEVICE = f"sys/bus/pci/devices/{ADDRESS}"


@pytest.fixture(params=["made up", "recorded"])
def host(request, tmp_path):
    return Host(
        tmp_path, request.getfixturevalue("shared") / "recordings/h100" if request.param == "recorded" else None
    )


def codes(facts):
    return [(finding.code, finding.severity) for finding in faults(facts)]


def test_a_healthy_h100(host):
    host.add_device("0000:00:06.1", "0x040300")
    facts = host.facts()
    known = {"needs_flavour": None, "lost": False, "mig_mode": "Disabled", "ecc_mode": "Enabled"}
    assert facts.gpus == [
        Gpu(
            ADDRESS,
            "NVIDIA H100 80GB HBM3",
            UUID,
            81559,
            "nvidia",
            "0x2330",
            ecc_errors=facts.gpus[0].ecc_errors,
            **known,
        )
    ]
    assert facts.driver == Driver("host", VERSION, str(host.root / "usr/local/nvidia/bin/nvidia-smi"), flavour="open")
    assert (facts.os, facts.platform, facts.exporters, codes(facts)) == ("ubuntu24.04", "standard", [], [])
    assert HostFacts.from_dict(json.loads(json.dumps(asdict(facts)))) == facts


@pytest.mark.parametrize("memory", ["[N/A]", "Not Supported", "[Not Supported]"])
def test_a_gb10_has_no_memory_figure_and_needs_the_open_module(host, memory):
    host.add_device(ADDRESS, "0x030000", "0x2e12")
    host.set_smi(name="NVIDIA GB10", memory_total=memory, mig_mode_current="[N/A]")
    [gpu] = (facts := host.facts()).gpus
    assert (gpu.name, gpu.memory_mib, gpu.mig_mode, codes(facts)) == ("NVIDIA GB10", None, None, [])
    host.write("proc/driver/nvidia/version", f"NVRM version: NVIDIA UNIX aarch64 Kernel Module  {VERSION}")
    assert codes(host.facts()) == [("driver-wrong-flavour", "error")]


def eight_with_switches(host):
    for number in range(7):
        host.add_gpu(f"0000:{number + 0x1A:02x}:00.0")
    for number in range(4):
        host.add_device(f"0000:{number + 0x80:02x}:00.0", "0x068000")


@pytest.mark.parametrize(
    ("state", "manager", "seen"),
    [
        ("Completed", VERSION, None),
        ("In Progress", VERSION, "In Progress"),
        ("N/A", "580.178.05", "580.178.05"),
        ("N/A", None, "not running"),
    ],
)
def test_eight_gpus_with_nvswitches(host, state, manager, seen):
    eight_with_switches(host)
    host.set_smi(fabric_state=state)
    if manager:
        host.write("usr/bin/nv-fabricmanager", f"#!/bin/sh\necho 'Fabric Manager version is : {manager}'")
    facts = host.facts()
    assert (len({gpu.uuid for gpu in facts.gpus}), facts.fabric.nvswitches) == (8, 4)
    assert [(finding.code, seen in finding.evidence[0]) for finding in faults(facts)] == [
        ("fabric-manager-down", True)
    ] * bool(seen)


def test_no_driver(host):
    host.without_driver()
    facts = host.facts()
    assert (facts.gpus, facts.driver, codes(facts)) == ([Gpu(ADDRESS, device_id="0x2330")], Driver(), [])


@pytest.mark.parametrize(
    ("device", "driver", "expected"),
    [("0x128b", None, []), ("0x2330", "pci-stub", ["gpu-bound-to-vfio"]), ("0x2330", None, ["gpu-lost"])],
)
def test_a_second_card_that_the_driver_does_not_have(host, device, driver, expected):
    host.add_device("0000:03:00.0", "0x030000", device, driver)
    assert [code for code, _ in codes(host.facts())] == expected


@pytest.mark.parametrize(
    ("start", "found"),
    [
        ("/usr/bin/docker run --rm -p 9400:9400 nvcr.io/nvidia/k8s/dcgm-exporter:3", [(True, [])]),
        ("/usr/bin/ctr images pull nvcr.io/nvidia/k8s/dcgm-exporter:3", []),
        ('/bin/sh -c "node_exporter & exec dcgm-exporter"', [(False, ["another command, in the background"])]),
    ],
)
def test_units_are_known_by_what_they_run(host, start, found):
    host.write("etc/systemd/system/metrics.service", f"[Service]\nExecStart={start}\n")
    assert [(item.holds_port, item.others) for item in host.facts().exporters] == found


def test_rke2_with_a_data_dir_of_its_own(host):
    for name in ("data/agent/etc/containerd/config.toml", "run/k3s/containerd/containerd.sock", "run/cri-dockerd.sock"):
        host.write(name, "")
    host.write("etc/rancher/rke2/config.yaml", 'data-dir: "/data/"\n')
    host.write("data/agent/pod-manifests/a.yml", "image: corp/metrics:1\ncommand: [dcgm-exporter]")
    facts = host.facts()
    assert (facts.platform, facts.runtime.config_path) == ("rke2", "/data/agent/etc/containerd/config.toml")
    assert [item.program for item in facts.exporters] == ["dcgm-exporter"]


def test_no_gpu_at_all(tmp_path):
    facts = gather(tmp_path, None)
    assert (facts.gpus, facts.os, codes(facts)) == ([], None, [])


@pytest.mark.parametrize("known_by", ["the library", "nvidia-smi"])
def test_a_version_mismatch(host, known_by):
    host.rows = []
    host.set_smi("Failed to initialize NVML: Driver/library version mismatch")
    if known_by == "the library":
        (host.root / "usr/lib64").mkdir()
        (host.root / "usr/lib64/libnvidia-ml.so.1").symlink_to("libnvidia-ml.so.590.48.01")
    facts = host.facts()
    assert (facts.driver.version, len(facts.gpus), facts.gpus[0].lost) == (VERSION, 1, None)
    assert codes(facts) == [("driver-library-mismatch", "error")]


@pytest.mark.parametrize("others_listed", [True, False])
def test_a_lost_gpu(host, others_listed):
    eight_with_switches(host)
    host.rows = host.rows[:-1] if others_listed else []
    host.set_smi("Unable to determine the device handle for GPU0000:20:00.0: Unknown Error", fabric_state="Completed")
    host.write("proc/uptime", "200000.0 1.0")
    lines = ((5, "1a", 48), (199_000, "1b", 31), (199_000, "20", 79))
    host.write(
        "dev/kmsg",
        "".join(
            f"4,1,{at}000000,-;NVRM: Xid (PCI:0000:{bus}:00): {code}, pid='<unknown>'\n" for at, bus, code in lines
        ),
    )
    facts = host.facts()
    assert [gpu.pci_address for gpu in facts.gpus if gpu.lost] == ["0000:20:00.0"]
    assert [gpu.xids for gpu in facts.gpus] == [[], [], [31], [], [], [], [], [79]]
    assert (faults(facts)[0].code, faults(facts)[0].evidence) == (
        "gpu-lost",
        ["GPU 0000:20:00.0: not in nvidia-smi, after Xid [79]"],
    )


def test_a_hung_nvidia_smi_is_a_finding_and_the_rest_arrives(host, monkeypatch):
    monkeypatch.setattr(smi, "SECONDS", 0.3)
    host.write("usr/local/nvidia/bin/nvidia-smi", "#!/bin/sh\nexec sleep 30")
    notes = host.root / f"proc/driver/nvidia/gpus/{ADDRESS}/information"
    notes.parent.mkdir(parents=True, exist_ok=True)
    notes.unlink(missing_ok=True)
    os.mkfifo(notes)
    facts = host.facts()
    assert (len(facts.gpus), facts.driver.version, codes(facts)) == (1, VERSION, [("driver-broken", "error")])
    assert "no answer" in faults(facts)[0].evidence[0]


def xid(text):
    return f"4,1,5,-;NVRM: Xid (PCI:0000:00:06): {text}\n"


LOADED = "4,2,9,-;NVRM: loading NVIDIA UNIX Open Kernel Module for x86_64  580.178.04\n"


@pytest.mark.parametrize(
    ("log", "fails"),
    [
        (LOADED + xid("119, pid=1, name=nvidia-smi, Timeout after 6s of waiting for RPC response"), True),
        (xid("119, pid=1") + LOADED, False),
        (xid("13, Graphics Exception") + xid("31, MMU Fault") + xid("63, Row Remapper") + xid("92, SBE"), False),
        (xid("149, NETIR_LINK_EVT Fatal XC0 i0 Link 00"), True),
        (xid("145, RLW_RXPIPE Nonfatal XC0 i0 Link 00"), False),
        (xid("154, GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required)"), True),
        (xid("154, GPU recovery action changed from 0x3 (Drain P2P) to 0x0 (None)"), False),
    ],
)
def test_hardware_xids_since_the_driver_was_loaded(tmp_path, log, fails):
    host = Host(tmp_path)
    host.write("dev/kmsg", log)
    assert [(item.code, item.severity) for item in faults(host.facts())] == [("gpu-errors-logged", "error")] * fails


def test_facts_that_were_saved_without_counters_are_judged_by_their_ecc_errors(tmp_path):
    saved = json.loads(json.dumps(asdict(Host(tmp_path).facts())))
    saved["gpus"][0].pop("counters", None)
    saved["gpus"][0]["ecc_errors"] = 37
    [finding] = faults(HostFacts.from_dict(saved))
    assert (finding.severity, finding.evidence) == ("error", ["GPU 0000:00:06.0: 37 uncorrected ECC errors"])


EMPTY, BAR = "0x0 0x0 0x0\n", "0x1000 0x1fff 0x40200\n"
APT = 'APT::Periodic::Unattended-Upgrade "1";'
UNATTENDED = {
    "usr/bin/unattended-upgrade": "",
    "var/lib/dpkg/status": "Package: libnvidia-compute-580\nStatus: install ok installed",
}


@pytest.mark.parametrize(
    ("has_driver", "files", "expected"),
    [
        (False, {"proc/modules": "nouveau 1 0 - Live"}, [("nouveau-loaded", "warning")]),
        (False, {"etc/modprobe.d/v.conf": "options vfio-pci ids=10de:2330"}, [("gpu-bound-to-vfio", "warning")]),
        (False, {"etc/modprobe.d/v.conf": "# options vfio-pci ids=10de:2330\noptions vfio-pci ids=8086:1"}, []),
        (False, {f"{DEVICE}/resource": BAR + EMPTY * 5}, [("gpu-bar-unassigned", "error")]),
        (False, {f"{DEVICE}/resource": BAR * 2 + EMPTY * 4}, []),
        (True, {"dev/kmsg": "4,1,5,-;NVRM: Xid (PCI:0000:00:06): 48, DBE\n"}, [("gpu-errors-logged", "error")]),
        (True, {f"{DEVICE}/device": "0x1bb3"}, [("driver-wrong-flavour", "error")]),
        (True, {**UNATTENDED, "etc/apt/apt.conf.d/20": APT}, [("driver-upgrades-unattended", "warning")]),
        (
            True,
            {**UNATTENDED, "etc/apt/apt.conf.d/20": APT + 'Unattended-Upgrade::Package-Blacklist { "libnvidia-"; }'},
            [],
        ),
    ],
)
def test_what_blocks_or_threatens_a_driver(host, has_driver, files, expected):
    if not has_driver:
        host.without_driver()
    for name, text in files.items():
        host.write(name, text)
    assert codes(host.facts()) == expected


@pytest.mark.parametrize(
    ("byte", "lockdown", "expected"),
    [
        ("\x01", "none [integrity]", (True, True)),
        ("\x01", "[none] integrity", (True, False)),
        ("\x00", "", (False, False)),
    ],
)
def test_secure_boot(host, byte, lockdown, expected):
    host.write("sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c", f"\x06\0\0\0{byte}")
    host.write("sys/kernel/security/lockdown", lockdown)
    kernel = host.facts().kernel
    assert (kernel.secure_boot, kernel.refuses_unsigned) == expected


def test_what_the_operator_installed_is_not_the_hosts(host):
    host.set_smi(path="run/nvidia/driver/usr/bin/nvidia-smi")
    host.write("usr/local/nvidia/toolkit/nvidia-container-runtime", "")
    host.write("run/cdi/management.json", '{"kind": "management.nvidia.com/gpu"}')
    facts = host.facts()
    assert (facts.driver.source, facts.toolkit.source, facts.toolkit.cdi_specs) == (
        "operator",
        "operator",
        ["/run/cdi/management.json"],
    )
    host.remove("run/nvidia/driver", "usr/local/nvidia/bin")
    assert codes(host.facts()) == [("driver-broken", "error")]
    host.write("run/nvidia/validations/x", "")
    host.write("usr/bin/nvidia-container-runtime", "#!/bin/sh\necho NVIDIA Container Runtime version 1.17.8")
    facts = host.facts()
    assert (facts.driver.source, facts.toolkit.source, facts.toolkit.version, codes(facts)) == (
        "operator",
        "host",
        "1.17.8",
        [],
    )


@pytest.mark.parametrize(
    ("files", "platform", "runtime"),
    [
        (["var/lib/rancher/k3s/agent/etc/containerd/config.toml"], "standard", None),
        (
            ["var/lib/rancher/k3s/agent/etc/containerd/config.toml", "run/k3s/containerd/containerd.sock"],
            "k3s",
            "containerd",
        ),
        (["etc/k0s/containerd.toml", "run/k0s/containerd.sock"], "k0s", "containerd"),
        (
            ["var/snap/microk8s/current/args/containerd.toml", "var/snap/microk8s/common/run/containerd.sock"],
            "microk8s",
            "containerd",
        ),
        (["run/cri-dockerd.sock"], "standard", "docker"),
        (["run/crio/crio.sock"], "standard", "crio"),
    ],
)
def test_platforms_and_runtimes(tmp_path, files, platform, runtime):
    host = Host(tmp_path)
    for name in files:
        host.write(name, "")
    facts = host.facts()
    assert (facts.platform, facts.runtime.name) == (platform, runtime)


def test_the_kubelets_own_setting_beats_a_socket_that_is_merely_there(host):
    host.write("run/cri-dockerd.sock", "")
    host.write("var/lib/kubelet/config.yaml", 'containerRuntimeEndpoint: "unix:///var/run/crio/crio.sock"\r\n')
    assert (host.facts().runtime.name, host.facts().runtime.socket) == ("crio", "/run/crio/crio.sock")


@pytest.mark.parametrize(
    ("image", "command", "variables", "program"),
    [
        ("mirror.example.com:5000/rancher/mirrored-nvidia-dcgm-exporter:3@sha256:0", [], [], "dcgm-exporter"),
        ("example.com/metrics:1", ["/bin/sh", "-c", "sleep 1; exec /usr/bin/dcgm-exporter -f x"], [], "dcgm-exporter"),
        ("example.com/metrics:1", [], ["DCGM_EXPORTER_LISTEN"], "dcgm-exporter"),
        ("example.com/dcgm-exporter-dashboard:1", [], ["DCGM_EXPORTER_URL"], "program"),
        ("example.com/dcgm-exporter/curl", ["curl", "http://dcgm-exporter"], [], "program"),
        ("nvcr.io/nvidia/k8s/dcgm-exporter:3", ["nv-hostengine", "-n"], ["DCGM_EXPORTER_LISTEN"], "program"),
        ("nvcr.io/nvidia/k8s/dcgm-exporter:3", ["/usr/local/dcgm/dcgm-exporter-entrypoint.sh"], [], "dcgm-exporter"),
        ("utkuozdemir/nvidia_gpu_exporter:1.2", [], [], "GPU exporter"),
        ("nvcr.io/nvidia/k8s-device-plugin:v0.17.0", [], [], "device plugin"),
        ("nvcr.io/nvidia/k8s-device-plugin:v0.17.0", ["gpu-feature-discovery"], [], "GPU feature discovery"),
        ("rocm/k8s-device-plugin", [], [], "program"),
    ],
)
def test_a_program_is_known_by_what_runs(image, command, variables, program):
    assert recognise(image, command, (), list(variables)).program == program


@pytest.fixture
def with_cuda(host, monkeypatch):
    if not shutil.which("tcc"):
        pytest.skip("needs tcc, which `make unit` brings")
    (host.root / "usr/lib64").mkdir()
    images.build_libcuda(host.root / "usr/lib64/libcuda.so.1")
    monkeypatch.setenv("LAB_DEVICES", str(host.root / "dev"))
    return host


def test_the_self_test_tries_each_idle_gpu_and_no_other(with_cuda):
    host = with_cuda
    for index, error in enumerate(("0", "1", "hang", "hang", None)):
        address = f"0000:1{index}:00.0"
        host.add_gpu(address)
        host.write(f"dev/nvidia{index}", f"UUID=GPU-{address}\nERROR={error}\n" if error else "")
    host.set_smi(busy=[UUID, "GPU-0000:13:00.0"])
    facts = host.facts()
    cuda.self_test(host.root, facts.gpus, facts.driver, seconds=1.5)
    assert [gpu.self_test for gpu in facts.gpus] == [
        "not run: it is in use",
        "passed",
        "1 of 50176 sums are wrong",
        "no answer within 1.5 s",
        "not run: it is in use",
        "cuInit failed with 100: no CUDA-capable device is detected",
    ]
    assert [len(finding.evidence) for finding in self_tested(facts.gpus, cuda.PASSED, cuda.NOT_RUN)] == [3]


def test_it_runs_on_python_3_8_with_the_standard_library_alone(with_cuda):
    python = shutil.which(CACHE / "python38/bin/python") or pytest.skip("needs Python 3.8, which `make unit` brings")
    with_cuda.write("dev/nvidia0", f"UUID={UUID}\n")
    script = f"""
import dataclasses, json, pathlib, sys
sys.path.insert(0, {str(PROJECT)!r})
from plugins.module_utils._host import cuda, facts, faults
root = pathlib.Path({str(with_cuda.root)!r})
found = facts.gather(root, None)
cuda.self_test(root, found.gpus, found.driver)
print(json.dumps(dataclasses.asdict(found)))"""
    expected = with_cuda.facts()
    expected.gpus[0].self_test = "passed"
    assert json.loads(subprocess.check_output([python, "-ISB", "-c", script])) == asdict(expected)
