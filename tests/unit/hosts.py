"""A host's files under a folder, and an nvidia-smi that answers from a table as the real one does."""

import json
import shutil
import sys

from plugins.module_utils._host.facts import gather

VERSION = "580.178.04"
H100 = {
    "name": "NVIDIA H100 80GB HBM3",
    "driver_version": VERSION,
    "memory.total": "81559",
    "mig.mode.current": "Disabled",
    "ecc.mode.current": "Enabled",
    "ecc.errors.uncorrected.volatile.total": "0",
    "fabric.state": "N/A",
}
_SMI = """
import sys
option, _, fields = sys.argv[1].partition("=")
if option == "--query-compute-apps":
    sys.exit(print("\\n".join(BUSY)))
for field in fields.split(","):
    if ROWS and field not in ROWS[0]:
        print(f'Field "{field}" is not a valid field to query.')
        sys.exit(2)
for row in ROWS:
    print(", ".join(row[field] for field in fields.split(",")))
if COMPLAINT:
    print(COMPLAINT)
    sys.exit(15)
"""


class Host:
    """It starts as one healthy H100 host: made up here, or copied from a recording."""

    def __init__(self, root, recording=None):
        self.root, self.rows = root, []
        if recording:
            shutil.copytree(recording / "root", root, symlinks=True, dirs_exist_ok=True)
            names, cells = (
                line.split(", ") for line in (recording / "cmd/nvidia-smi-query.csv").read_text().splitlines()
            )
            self.rows = [
                {name.partition(" [")[0]: cell.removesuffix(" MiB") for name, cell in zip(names, cells, strict=True)}
            ]
        else:
            self.write(
                "proc/driver/nvidia/version", f"NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  {VERSION}"
            )
            self.write("sys/module/nvidia/version", VERSION)
            self.write("etc/os-release", 'ID=ubuntu\nVERSION_ID="24.04"\n')
            self.add_gpu("0000:00:06.0", uuid="GPU-11111111-2222-3333-4444-555555555555")
        self.set_smi()

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)
        (self.root / name).chmod(0o755)

    def remove(self, *names):
        for path in (self.root / name for name in names):
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)

    def add_device(self, address, kind, device="0x22a3", driver="nvidia"):
        folder = f"sys/bus/pci/devices/{address}"
        for name, text in {"vendor": "0x10de", "class": kind, "device": device}.items():
            self.write(f"{folder}/{name}", f"{text}\n")
        self.remove(f"{folder}/driver")
        if driver:
            (self.root / folder / "driver").symlink_to(f"../../drivers/{driver}")

    def add_gpu(self, address, **fields):
        self.add_device(address, "0x030200", "0x2330")
        self.rows.append(
            {
                **H100,
                **(self.rows or [{}])[0],
                "pci.bus_id": f"0000{address.upper()}",
                "uuid": f"GPU-{address}",
                **fields,
            }
        )

    def set_smi(self, complaint="", busy=(), path="usr/local/nvidia/bin/nvidia-smi", **fields):
        rows = [{**row, **{name.replace("_", "."): value for name, value in fields.items()}} for row in self.rows]
        self.write(path, f"#!{sys.executable} -IS\nROWS, COMPLAINT, BUSY = {json.dumps([rows, complaint, busy])}{_SMI}")

    def without_driver(self, kernel_driver=None):
        self.remove("usr/local/nvidia", "proc/driver", "sys/module/nvidia", "proc/modules")
        self.add_device("0000:00:06.0", "0x030200", "0x2330", kernel_driver)

    def facts(self):
        return gather(self.root, None)
