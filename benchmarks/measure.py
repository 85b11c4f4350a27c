"""Time a whole process, count its API requests, and find its peak memory."""

import contextlib
import dataclasses
import os
import statistics
import subprocess
import tempfile
import threading
import time
from pathlib import Path

from tests.lab import control_plane
from tests.lab.kube import AUDITED_TOKEN, kubeconfig
from tests.lab.paths import PROJECT, RUN, helm_folder

from .fetch import COLLECTIONS

HEADER = f"{'':<46}{'ours':>8}{'other':>9}{'ratio':>7}{'requests':>16}{'peak MB':>13}"
_SAMPLE_SECONDS = 0.25


@dataclasses.dataclass
class Sample:
    seconds: float
    ended: float
    requests: int
    megabytes: float
    output: str


def measure(words, code=0):
    """Both sides get Helm 3, since this kubernetes.core is older than Helm 4."""
    config = RUN / "audited-kubeconfig"
    config.write_text(kubeconfig(AUDITED_TOKEN))
    config.chmod(0o600)
    environment = {
        **os.environ,
        "KUBECONFIG": str(config),
        "PATH": f"{helm_folder(3)}:{os.environ['PATH']}",
        "ANSIBLE_COLLECTIONS_PATH": f"{os.environ['ANSIBLE_COLLECTIONS_PATH']}:{COLLECTIONS}",
    }
    before, sizes, done = len(control_plane.audited_requests()), [0], threading.Event()
    with tempfile.TemporaryFile("w+") as log:
        started = time.monotonic()
        process = subprocess.Popen(
            words, cwd=PROJECT, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )

        def sample():
            while not done.wait(_SAMPLE_SECONDS):
                sizes.append(_kilobytes(process.pid))

        threading.Thread(target=sample).start()
        process.wait()
        ended = time.monotonic()
        done.set()
        log.seek(0)
        output = log.read()
    if process.returncode != code:
        raise SystemExit(f"{' '.join(map(str, words))} ended with {process.returncode}:\n{output[-6000:]}")
    return Sample(ended - started, ended, len(control_plane.audited_requests()) - before, max(sizes) / 1024, output)


def _kilobytes(pid):
    """Of a process and all below it, with shared pages counted once. What runs on a simulated host is left out."""
    with contextlib.suppress(OSError, IndexError):
        if os.readlink(f"/proc/{pid}/ns/mnt") == os.readlink("/proc/self/ns/mnt"):
            own = int(Path(f"/proc/{pid}/smaps_rollup").read_text().partition("Pss:")[2].split()[0])
            files = Path(f"/proc/{pid}/task").glob("*/children")
            return own + sum(_kilobytes(child) for file in files for child in file.read_text().split())
    return 0


def in_turn(rounds, *sides):
    """Each side's samples."""
    return list(zip(*([side() for side in sides] for _ in range(rounds)), strict=True))


def show(title, ours, other=(), note=""):
    """The ratio is the other side's median time over ours."""
    sides = [side for side in (ours, other) if side]
    seconds = [statistics.median(sample.seconds for sample in side) for side in sides]
    requests, memory = (
        " / ".join(f"{max(getattr(sample, field) for sample in side):.0f}" for side in sides)
        for field in ("requests", "megabytes")
    )
    beside = f"{seconds[1]:7.1f} s{seconds[1] / seconds[0]:7.2f}" if other else ""
    print(f"{title:<46}{seconds[0]:6.1f} s{beside:<16}{requests:>16}{memory:>13}   {note}".rstrip(), flush=True)
