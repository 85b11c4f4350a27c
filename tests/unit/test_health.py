"""A host and a pod come to the same verdict on a GPU's counters, from made-up reports and from real ones."""

import re
import shutil
import subprocess

import pytest

from plugins.module_utils._health import counters
from plugins.module_utils._host import smi
from plugins.module_utils._verify import output
from tests.lab.paths import DEBIAN

LISTING = (
    "GPU 0: NVIDIA H100 80GB HBM3 (UUID: GPU-11111111-2222-3333-4444-555555555555)\n"
    "  MIG 1g.10gb     Device  0: (UUID: MIG-11111111-2222-3333-4444-555555555555)"
)
ERRORS, RESET, WORN, SLOWED = "gpu-errors-logged", "gpu-needs-reset", "gpu-memory-worn", "gpu-slowed"
SHELLS = [["sh"], *[[str(DEBIAN / "usr/bin/busybox"), "sh"]] * (DEBIAN / "usr/bin/busybox").exists()]


def install_smi(folder, report, code=0):
    (folder / "report").write_text(report)
    answers = (
        f"-L) echo '{LISTING}';; -q) {shutil.which('cat')} {folder}/report; exit {code};; *) echo '580.178.04, 0';;"
    )
    (folder / "nvidia-smi").write_text(f"#!/bin/sh\ncase $1 in {answers} esac")
    (folder / "nvidia-smi").chmod(0o755)


def message_of_pod(folder, shell=("sh",)):
    """With no tool but the shell and nvidia-smi."""
    script = output.SCRIPT.replace("/dev/termination-log", str(folder / "message"))
    words = [shutil.which(shell[0]), *shell[1:], "-c", script, "vectoradd", "printf", r"Adding\nTest PASSED\nDone"]
    subprocess.run(words, env={"PATH": str(folder)}, check=True, capture_output=True)
    return (folder / "message").read_text()


def causes(folder, gpu):
    """Of one <gpu> element. A host and a pod must agree."""
    install_smi(folder, f"<nvidia_smi_log>\n{gpu}\n</nvidia_smi_log>")
    [on_host] = smi.health(str(folder / "nvidia-smi"), {}, 1).values()
    for shell in SHELLS:
        assert counters.judge({"GPU": output.parse(message_of_pod(folder, shell)).counters}) == counters.judge(
            {"GPU": on_host}
        )
    return [item.code if item.severity == "error" else item.severity for item in counters.judge({"GPU": on_host})]


def nested(path, value):
    for name in reversed(path.split("/")):
        value = f"<{name}>{value}</{name}>"
    return value


@pytest.mark.parametrize(
    ("path", "values", "expected"),
    [
        ("ecc_errors/volatile/dram_uncorrectable", ["37"], [ERRORS]),
        ("ecc_errors/volatile/sram_uncorrectable", ["1"], [ERRORS]),
        ("ecc_errors/volatile/sram_uncorrectable_secded", ["10"], [ERRORS]),
        ("ecc_errors/volatile/dram_uncorrectable", ["Unknown Error"], []),
        ("ecc_errors/volatile/dram_uncorrectable", ["GPU requires reset"], [RESET]),
        ("ecc_errors/volatile/dram_correctable", ["9000"], []),
        ("ecc_errors/aggregate/dram_uncorrectable", ["8"], []),
        ("ecc_errors/aggregate/sram_threshold_exceeded", ["Yes"], [WORN]),
        ("ecc_errors/unrepairable_memory", ["Yes"], [WORN]),
        ("ecc_errors/tpc_repair_pending", ["Yes"], [RESET]),
        ("remapped_rows/remapped_row_pending", ["Yes"], [RESET]),
        ("remapped_rows/remapped_row_failure", ["Yes"], [WORN]),
        ("remapped_rows/remapped_row_unc", ["511"], []),
        ("remapped_rows/remapped_row_unc", ["512"], [WORN]),
        ("retired_pages/pending_retirement", ["Yes"], [RESET]),
        ("retired_pages/retired_count", ["31", "31"], []),
        ("retired_pages/retired_count", ["31", "32"], [WORN]),
        ("gpu_recovery_action", ["Drain and Reset"], [RESET]),
        ("gpu_recovery_action", ["Requested functionality has been deprecated"], []),
        ("fabric/state", ["In Progress"], []),
        ("fabric/status", ["Insufficient Resources"], ["gpu-fabric-unhealthy"]),
        ("fabric/status", ["Not Supported"], []),
        ("clocks_throttle_reason_hw_power_brake_slowdown", ["Active"], [SLOWED]),
        ("clocks_event_reason_hw_thermal_slowdown", ["Active"], [SLOWED]),
        ("clocks_event_reason_sw_thermal_slowdown", ["Active"], ["warning"]),
        ("clocks_event_reason_sw_power_cap", ["Active"], []),
    ],
)
def test_the_table(tmp_path, path, values, expected):
    body = "\n".join(nested(path, value) for value in values)
    assert causes(tmp_path, f'<gpu id="00000000:00:06.0">{body}</gpu>') == expected


def test_real_reports(shared, tmp_path):
    files = [*shared.glob("recordings/hardware/*.xml"), shared / "recordings/h100/cmd/nvidia-smi-q-x.xml"]
    found = {
        (file.stem, index): causes(tmp_path, gpu)
        for file in files
        for index, gpu in enumerate(re.findall(r"(?s)<gpu id=.*?</gpu>", file.read_text()))
    }
    assert len(found) > 40
    assert {key: codes for key, codes in found.items() if codes} == {
        ("mock-smi-gb200-fabric-unhealthy", 1): ["gpu-fabric-unhealthy"],
        ("mock-smi-gb200-lost", 0): [WORN, ERRORS],
        ("mock-smi-gb200-lost", 1): [RESET, "gpu-fabric-unhealthy"],
    }
    install_smi(tmp_path, files[-1].read_text())
    assert 56 * len(message_of_pod(tmp_path)) < 12 * 1024  # All MIG slices of eight GPUs.


def test_a_report_that_cannot_be_had_is_not_a_healthy_one(tmp_path):
    install_smi(tmp_path, "Unknown Error", 255)
    assert not output.parse(message_of_pod(tmp_path)).all_read
    assert smi.health(str(tmp_path / "nvidia-smi"), {}, 1) == {}
