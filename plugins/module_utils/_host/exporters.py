"""dcgm-exporter as a systemd unit: find it by what it runs, save it, and stop it."""

from __future__ import annotations

import re
import shlex
import shutil
from pathlib import Path
from typing import Any, Sequence

from .._findings import INFO, Finding, StopError, result
from . import systemd
from .files import host_path, read
from .model import Exporter

SAVED = Path("/var/lib/gpuops-bringup/saved")
# From lowest to highest precedence.
_UNIT_FOLDERS = ("lib", "usr/lib", "usr/local/lib", "run", "etc")
_RUNS_EXPORTER = re.compile(r"""^\s*ExecStart\s*=\s*[-@+!:]*["']?(\S*/)?dcgm-exporter["']?(\s|$)""", re.MULTILINE)


def find(root: Path) -> list[Exporter]:
    """The exporters that run, or that will after a reboot."""
    units = {path.name: path for folder in _UNIT_FOLDERS for path in root.glob(f"{folder}/systemd/system/*.service")}
    found = []
    for unit, path in sorted(units.items()):
        if _RUNS_EXPORTER.search(read(path)) and path.resolve().name == unit:  # Under another name, it is an alias.
            active = systemd.show(unit, "ActiveState").get("ActiveState") in ("active", "activating", "reloading")
            found.append(Exporter(unit, host_path(root, path), active, systemd.is_enabled(unit)))
    return [exporter for exporter in found if exporter.active or exporter.enabled]


def remove(units: Sequence[str] | None, check_mode: bool) -> dict[str, Any]:
    found = [exporter for exporter in find(Path("/")) if units is None or exporter.unit in units]
    findings = [] if check_mode else [_remove(exporter) for exporter in found]
    before = "".join(f"{item.unit}: active={item.active} enabled={item.enabled}\n" for item in found)
    after = "".join(f"{item.unit}: active=False enabled=False\n" for item in found)
    names = [exporter.unit for exporter in found]
    return result(findings, changed=bool(found), removed=names, diff={"before": before, "after": after})


def _remove(exporter: Exporter) -> Finding:
    path = Path(exporter.path)
    # `disable` unlinks a unit that was linked in from elsewhere, so that one is restored by its path.
    restore = f"systemctl enable --now {shlex.quote(str(path.resolve()) if path.is_symlink() else exporter.unit)}"
    try:
        SAVED.mkdir(mode=0o700, parents=True, exist_ok=True)
        shutil.copy2(path, SAVED)
    except OSError as error:
        raise _not_removed(exporter, str(error)) from error
    # No daemon-reload: with systemd cgroups it can cut running containers off from their GPUs.
    error_text = (
        systemd.control("stop", exporter.unit).error or systemd.control("disable", exporter.unit, "--no-reload").error
    )
    if error_text:
        raise _not_removed(exporter, error_text)
    return Finding(
        "exporter-removed",
        f"stopped and disabled {exporter.unit}",
        f"to bring it back, on the host: {restore}",
        [f"saved as {SAVED / path.name}"],
        severity=INFO,
    )


def _not_removed(exporter: Exporter, reason: str) -> StopError:
    fix = "run with become: true, or stop and disable the unit by hand"
    return StopError(Finding("exporter-not-removed", f"could not remove {exporter.unit}", fix, [reason]))
