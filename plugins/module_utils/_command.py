"""Run a program with a time limit that holds even if the program cannot be killed."""

from __future__ import annotations

import ctypes
import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from functools import partial
from typing import Mapping

_PR_SET_PDEATHSIG = 1


@dataclass(frozen=True)
class Outcome:
    """`error` is empty on success, and otherwise says what went wrong, in the program's own words."""

    output: str = ""
    error: str = ""


def end_with_parent(number: int) -> None:
    """Have Linux send this process the signal when its parent ends."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, number)


def execute(
    *words: str, seconds: float = 10, env: Mapping[str, str] | None = None, stdin: str = "", outlives_us: bool = True
) -> Outcome:
    """Without `outlives_us`, Linux ends the program with this process, even after `kill -9`."""
    tied = not outlives_us and sys.platform == "linux"
    try:
        process = subprocess.Popen(
            words,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            preexec_fn=partial(ctypes.CDLL(None).prctl, _PR_SET_PDEATHSIG, signal.SIGKILL) if tied else None,  # noqa: PLW1509
            cwd="/",  # As for a service: containerd 1.6 starts a relative glob of `imports` there.
            env={**os.environ, "LC_ALL": "C", **(env or {})},
        )
    except OSError as error:
        return Outcome(error=f"cannot run {words[0]}: {error.strerror}")
    try:
        output, complaint = process.communicate(stdin, timeout=seconds)
    except subprocess.TimeoutExpired:
        process.kill()  # Not waited for: nvidia-smi can hang inside the kernel.
        return Outcome(error=f"no answer within {seconds:g} s")
    except KeyboardInterrupt:
        process.kill()
        raise
    if process.returncode:
        return Outcome(output, complaint.strip() or output.strip() or f"exit code {process.returncode}")
    return Outcome(output)
