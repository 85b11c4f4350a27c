"""Run, start, stop and wait for the lab's processes."""

import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

from .paths import STATE


def run(*command, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False, **options)
    if done.returncode:
        raise RuntimeError(f"{' '.join(done.args)}: {done.stdout}{done.stderr}")
    return done.stdout


def start(name, *command):
    """Start a daemon that outlives the caller, until `stop_all`."""
    with (STATE / f"{name}.log").open("ab") as log:
        words = ["setsid", *map(str, command)]  # conda-forge's Python has no such flag for posix_spawn.
        output = [(os.POSIX_SPAWN_DUP2, log.fileno(), number) for number in (1, 2)]
        no_input = (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)
        pid = os.posix_spawnp(words[0], words, os.environ, file_actions=[no_input, *output])
    (STATE / f"{name}.pid").write_text(str(pid))


def pid_of(name):
    return int((STATE / f"{name}.pid").read_text())


def stop_all():
    stop(*(file.stem for file in STATE.glob("*.pid")))


def stop(*names):
    pids = list(map(pid_of, names))
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(pid, signal.SIGKILL)
    until("the lab's processes to end", lambda: not any(map(is_alive, pids)))


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def until(what, probe, seconds=90):
    """Return the probe's first true value. Its errors count as "not yet"."""
    deadline, last = time.monotonic() + seconds, None
    while time.monotonic() < deadline:
        try:
            if last := probe():
                return last
        except (OSError, RuntimeError) as error:
            last = error
        time.sleep(0.1)
    raise TimeoutError(f"waited {seconds} s for {what}; last: {last}; logs are in {STATE}")
