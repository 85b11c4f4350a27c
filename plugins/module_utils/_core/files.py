"""Read a file that a user names. It may be huge, a device with no end, or a pipe that nobody writes to."""

from __future__ import annotations

import errno
import os
import selectors
import stat
from pathlib import Path

MIB = 1024 * 1024
CERTIFICATE_BYTES = 4 * MIB  # All of the world's public CAs take a quarter of one.
_SILENT_SECONDS = 5


def read_limited(path: Path | str, limit: int) -> bytes:
    """A refusal is an OSError, whose `strerror` is the reason."""
    with open(path, "rb", buffering=0, opener=_without_waiting) as file, selectors.PollSelector() as selector:
        status, data = os.fstat(file.fileno()), bytearray()
        selector.register(file, selectors.EVENT_READ)
        while max(status.st_size, len(data)) <= limit:
            if stat.S_ISREG(status.st_mode) or selector.select(_SILENT_SECONDS):
                chunk = os.read(file.fileno(), MIB)
            else:
                reason = f"it is a pipe or a device that gave nothing for {_SILENT_SECONDS} s"
                raise OSError(errno.ETIMEDOUT, reason, str(path))
            if not chunk and not data and stat.S_ISFIFO(status.st_mode):
                raise OSError(errno.EPIPE, "it is a pipe that is empty, or was read before", str(path))
            if not chunk:
                return bytes(data)
            data += chunk
    raise _too_large(path, limit)


def require_small_file(path: Path | str, limit: int) -> None:
    """For a file that a library or a program will read, perhaps several times."""
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        raise OSError(errno.EINVAL, "it is not a regular file", str(path))
    if status.st_size > limit:
        raise _too_large(path, limit)


def log_tail(data: bytes, limit: int) -> str:
    """The end of a log. A cut could part a secret from its name, so the line that it falls in goes, or the word."""
    if len(data) > limit:
        data = data[-limit:]
        data = data.partition(b"\n")[2] or data.partition(b" ")[2]
    return data.decode("utf-8-sig", "replace")


def _without_waiting(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NONBLOCK | os.O_NOCTTY)


def _too_large(path: Path | str, limit: int) -> OSError:
    return OSError(errno.EFBIG, f"it is larger than {limit // MIB} MiB", str(path))
