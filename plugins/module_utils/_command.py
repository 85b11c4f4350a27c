"""Run a program with a time limit that holds even if the program cannot be killed."""

from __future__ import annotations

import os
import subprocess
from dataclasses import dataclass
from typing import Mapping


@dataclass(frozen=True)
class Outcome:
    """`error` is empty on success, and otherwise says what went wrong, in the program's own words."""

    output: str = ""
    error: str = ""


def execute(*words: str, seconds: float = 10, env: Mapping[str, str] | None = None, stdin: str = "") -> Outcome:
    try:
        process = subprocess.Popen(
            words,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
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
    if process.returncode:
        return Outcome(output, complaint.strip() or output.strip() or f"exit code {process.returncode}")
    return Outcome(output)
