"""Add the driver, and the devices in NVIDIA_VISIBLE_DEVICES, to a container's OCI spec."""

import json
import sys
from pathlib import Path

file = Path(sys.argv[sys.argv.index("--bundle") + 1], "config.json")
spec = json.loads(file.read_text())
wanted = dict(item.split("=", 1) for item in spec["process"]["env"]).get("NVIDIA_VISIBLE_DEVICES", "void")
if wanted != "void":
    root = next((root for root in ("/run/nvidia/driver", "") if Path(f"{root}/usr/lib/libcuda.so.1").exists()), None)
    if root is None:
        sys.exit("nvidia-container-cli: initialization error: nvml error: driver not loaded")
    mounts = {name: root + name for name in ("/usr/bin/nvidia-smi", "/usr/lib/libcuda.so.1")}
    for device in Path("/dev").glob("nvidia[0-9]*"):
        given = [uuid for uuid in wanted.split(",") if uuid in device.read_text()]
        if wanted == "all" or given:
            mounts[str(device)] = str(device)
        if wanted != "all" and given and given[0].startswith("MIG-"):  # It sees only its own slices.
            mounts[str(device)] = str(file.with_name(device.name))
            file.with_name(device.name).write_text(f"{device.read_text()}SLICES='{' '.join(given)}'\n")
    spec["mounts"] += [
        {"destination": inside, "source": outside, "type": "bind", "options": ["bind", "ro"]}
        for inside, outside in mounts.items()
    ]
    file.write_text(json.dumps(spec))
