import json
import shutil
import subprocess
from dataclasses import asdict

import pytest

from plugins.module_utils._command import execute
from plugins.module_utils._host.facts import gather
from plugins.module_utils._host.model import Driver, Gpu, HostFacts
from tests.lab.paths import CACHE, PROJECT

ROW = "00000000:1B:00.0, GPU-1, NVIDIA H100 80GB HBM3, 580.178.04, 81559"


@pytest.fixture
def host(tmp_path):
    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
            (tmp_path / name).chmod(0o755)
        return gather(tmp_path, None)

    devices = {
        "1b:00.0": ("0x10de", "0x030200"),
        "1b:00.1": ("0x10de", "0x040300"),
        "05:00.0": ("0x10de", "0x068000"),
        "02:00.0": ("0x1a03", "0x030000"),
    }
    for address, (vendor, kind) in devices.items():
        write({f"sys/bus/pci/devices/0000:{address}/vendor": vendor, f"sys/bus/pci/devices/0000:{address}/class": kind})
    return write


def smi(text, code=0):
    return f"#!/bin/sh\necho '{text}'\nexit {code}\n"


def test_a_gpu_shows_with_no_driver_and_other_devices_do_not(host):
    facts = host({})
    assert (facts.gpus, facts.driver, facts.toolkit.source) == ([Gpu("0000:1b:00.0")], Driver(), "none")


@pytest.mark.parametrize(
    ("files", "source", "works"),
    [
        ({"usr/bin/nvidia-smi": smi(ROW)}, "host", True),
        ({"usr/local/nvidia/bin/nvidia-smi": smi(ROW)}, "host", True),
        ({"run/nvidia/driver/usr/bin/nvidia-smi": smi(ROW)}, "operator", True),
        ({"run/nvidia/driver/usr/bin/nvidia-smi": smi(ROW), "usr/bin/nvidia-smi": smi(ROW)}, "operator", True),
        ({"run/nvidia/validations/x": ""}, "operator", True),
        ({"usr/bin/nvidia-smi": smi("Failed to initialize NVML: Driver/library version mismatch", 18)}, "host", False),
        ({}, "host", False),
    ],
)
def test_whose_driver_it_is(host, files, source, works):
    driver = host({"sys/module/nvidia/version": "580.178.04\n", **files}).driver
    assert (driver.source, driver.version, driver.error is None) == (source, "580.178.04", works)


@pytest.mark.parametrize("memory", ["[N/A]", "Not Supported", "[Not Supported]"])
def test_unknown_memory_is_not_zero(host, memory):
    assert host({"usr/bin/nvidia-smi": smi(ROW.replace("81559", memory))}).gpus == [
        Gpu("0000:1b:00.0", "NVIDIA H100 80GB HBM3", "GPU-1", None)
    ]


def test_the_operators_toolkit_is_not_the_hosts(host):
    assert host({"usr/local/nvidia/toolkit/nvidia-container-runtime": ""}).toolkit.source == "operator"
    assert host({"usr/bin/nvidia-container-runtime": ""}).toolkit.source == "host"


def test_a_distribution_counts_only_while_it_runs(host):
    assert host({"var/lib/rancher/k3s/agent/etc/containerd/config.toml": ""}).platform == "standard"
    assert host({"run/k3s/containerd/containerd.sock": ""}).platform == "k3s"


def test_facts_survive_the_trip_to_the_controller(host):
    facts = host({"usr/bin/nvidia-smi": smi(ROW), "etc/os-release": 'ID=ubuntu\nVERSION_ID="24.04"\n'})
    assert facts.os == "ubuntu24.04"
    assert HostFacts.from_dict(json.loads(json.dumps(asdict(facts)))) == facts


def test_a_program_that_hangs_is_given_up():
    assert execute("sleep", "30", seconds=0.1).error == "no answer within 0.1 s"


def test_a_real_h100(shared):
    facts = gather(shared / "recordings/h100/root", None)
    assert [(gpu.pci_address, gpu.name) for gpu in facts.gpus] == [("0000:00:06.0", "NVIDIA H100 80GB HBM3")]
    assert (facts.driver.source, facts.driver.version) == ("host", "580.178.04")


def test_it_runs_on_python_3_8_with_the_standard_library_alone(host, tmp_path):
    python = shutil.which(CACHE / "python38/bin/python") or pytest.skip("needs Python 3.8, which `make unit` brings")
    host({"usr/bin/nvidia-smi": smi(ROW)})
    script = f"""
import pathlib, sys
sys.path.insert(0, {str(PROJECT)!r})
from plugins.module_utils._host.facts import gather
from plugins.module_utils._runtime import config_file
print(gather(pathlib.Path({str(tmp_path)!r}), None).gpus[0].memory_mib)"""
    assert subprocess.check_output([python, "-ISB", "-c", script], text=True) == "81559\n"
