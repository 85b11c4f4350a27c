"""Run a command in namespaces of its own, with no route out.

Everything that the lab starts descends from the sandbox's first process, and everything that it
writes is on the sandbox's tmpfs, so the kernel removes it all when that process ends. Only the
cgroup folders outlive it, and they are removed from outside.
"""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

from . import cgroups
from .paths import CA, CONTROL_PLANE, KUBECONFIG, KUBERNETES, PROJECT, RUN, WRAPPERS, helm_folder
from .processes import run

INHERITED = ("TERM", "CI", "NO_COLOR", "GPUOPS_", "GPU_OPERATOR_", "LAB_", "PYTEST_")


def inside():
    return "LAB_SANDBOX" in os.environ


def simulated():
    """Real nodes need root. Without it, the sandbox is in a user namespace and every node is simulated."""
    return os.environ.get("LAB_NODES") == "simulated" or os.geteuid() != 0


def title():
    return "simulated nodes, no root needed" if simulated() else "real nodes, and simulated ones for fleets"


def enter(command):
    """Outside: start the sandbox, wait for it, and remove its cgroups."""
    folders = [] if simulated() else cgroups.create()
    environment = {name: value for name, value in os.environ.items() if name.startswith(INHERITED)}
    programs = [Path(sys.executable).parent, helm_folder(os.environ.get("LAB_HELM", "4")), WRAPPERS]
    environment.update(
        PATH=":".join(map(str, [*programs, KUBERNETES / "bin", "/usr/sbin:/usr/bin:/sbin:/bin"])),
        HOME=str(RUN / "home"),
        TMPDIR=str(RUN / "tmp"),
        LANG="C.UTF-8",
        PYTHONWARNINGS="ignore:DSA is deprecated",  # From ansible-core, at every start.
        ANSIBLE_COLLECTIONS_PATH=str(PROJECT / "collections"),
        ANSIBLE_INJECT_INVOCATION="1",  # As before ansible-core 2.21, so that tests see what it would show.
        PYTHONPATH=str(PROJECT),
        KUBECONFIG=str(KUBECONFIG),
        SSL_CERT_FILE=str(CA),
        LAB_SANDBOX="1",
        LAB_NODES="simulated" if simulated() else "real",
        LAB_CGROUPS=":".join(map(str, folders)),
    )
    user = ["--user", "--map-root-user"] if os.geteuid() else []
    if user and subprocess.run(["unshare", *user, "--net", "--mount", "true"], check=False).returncode:
        sys.exit("This machine does not allow user namespaces, which the lab needs without root. Run it with sudo.")
    # setpriv: even `kill -9` of this process takes the sandbox with it.
    unshare = ["setpriv", "--pdeathsig=KILL", "unshare", *user, "--net", "--mount", "--uts", "--ipc", "--pid"]
    sandbox = subprocess.Popen(
        [*unshare, "--mount-proc", "--kill-child", sys.executable, "-m", "tests.lab.sandbox", *command],
        env=environment,
    )
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the command, whose end is ours.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sandbox.kill())
    try:
        return sandbox.wait()
    finally:
        cgroups.remove(folders)


def _init(command):
    """Inside, as process 1: lay out the sandbox, run the command, and reap orphans until it ends."""
    signal.signal(signal.SIGINT, lambda *_: None)
    run("mount", "-t", "tmpfs", "-o", "mode=755", "lab", "/run")
    for folder in ("home", "tmp", "inventory"):
        (RUN / folder).mkdir(parents=True)
    (RUN / "resolv.conf").touch()
    if Path("/etc/resolv.conf").exists():
        run("mount", "--bind", RUN / "resolv.conf", "/etc/resolv.conf")
    run("ip", "link", "set", "lo", "up")
    run("ip", "link", "add", "lab", "address", "02:00:00:00:00:01", "type", "bridge")
    run("ip", "address", "add", f"{CONTROL_PLANE}/24", "dev", "lab")
    run("ip", "link", "set", "lab", "up")
    child = os.spawnvp(os.P_NOWAIT, command[0], command)
    with contextlib.suppress(ChildProcessError):
        while True:
            pid, status = os.wait()
            if pid == child:
                code = os.waitstatus_to_exitcode(status)
                sys.exit(code if code >= 0 else 128 - code)


if __name__ == "__main__":
    _init(sys.argv[1:])
