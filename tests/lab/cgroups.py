"""The lab's own cgroups, one folder in each hierarchy, under which every node gets its own."""

import os
from pathlib import Path

from .processes import until

ROOT = Path("/sys/fs/cgroup")
PREFIX = "gpuops-lab-"


def create():
    folders = []
    for parent in _parents():
        for old in parent.glob(f"{PREFIX}*"):  # Left by a lab that was ended with `kill -9`.
            if not Path("/proc", old.name.removeprefix(PREFIX)).exists():
                _remove_tree(old)
        folders.append(child(parent, f"{PREFIX}{os.getpid()}"))
    if (ROOT / "cgroup.controllers").exists():
        controllers = (folders[0] / "cgroup.controllers").read_text().split()
        (folders[0] / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in controllers))
    return folders


def child(parent, name):
    folder = parent / name
    folder.mkdir()
    if (folder / "tasks").exists() and (folder / "cpuset.cpus").exists():  # A v1 cpuset starts empty.
        for file in ("cpuset.cpus", "cpuset.mems"):
            (folder / file).write_text((parent / file).read_text())
    return folder


def of_this_lab():
    return [Path(folder) for folder in os.environ["LAB_CGROUPS"].split(":")]


def remove(folders):
    until("the lab's cgroups to empty", lambda: all(_remove_tree(folder) for folder in folders))


def _parents():
    if (ROOT / "cgroup.controllers").exists():
        return [ROOT]  # In v2, a cgroup that holds our process cannot pass controllers on.
    entries = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    folders = [ROOT / (names.removeprefix("name=") or "unified") / path[1:] for _, names, path in entries]
    return [folder for folder in folders if folder.is_dir()]


def _remove_tree(top):
    try:
        for folder, _, _ in os.walk(top, topdown=False):
            os.rmdir(folder)
    except OSError:
        return False
    return True
