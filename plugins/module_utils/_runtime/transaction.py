"""Change some files and have a service take them up, or put them back."""

from __future__ import annotations

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Mapping

from .._core.files import MIB, read_limited
from .._core.redact import redact_text
from .._findings import Finding, StopError
from .._host.files import beside, replace_file


def text_of(path: Path | str) -> str | None:
    """With its line endings as they are. None if there is no such file."""
    try:
        return read_limited(path, MIB).decode()
    except FileNotFoundError:
        return None
    except UnicodeDecodeError as error:
        raise failed(path, "the file is not UTF-8, so the runtime cannot read it either; save it as UTF-8") from error
    except OSError as error:
        raise failed(path, str(error)) from error


def journal(config_path: Path | str) -> Path:
    """What `state: absent` has to undo. It lies beside the config, under a name that nothing imports."""
    path = Path(config_path)
    return path.with_name(f".{path.name}.gpuops-bringup")


def failed(path: Path | str, reason: str) -> StopError:
    fix = "clear the cause and run again (this needs become: true); the files are as they were"
    return StopError(Finding("runtime-config-failed", f"could not configure the runtime in {path}", fix, [reason]))


@dataclass
class Transaction:
    """`after` has each file's new text, or None to remove it. `theirs` are backed up, and `private` are root's."""

    after: Mapping[Path, str | None]
    theirs: tuple[Path, ...] = ()
    private: tuple[Path, ...] = ()

    def __post_init__(self) -> None:
        self.before = {path: text_of(path) for path in self.after}
        self.changed = [path for path, text in self.after.items() if text != self.before[path]]
        self.backups: list[str] = []

    def diffs(self) -> list[dict[str, str]]:
        return [
            {
                "before_header": str(path),
                "after_header": str(path),
                "before": redact_text(self.before[path] or ""),
                "after": redact_text(self.after[path] or ""),
            }
            for path in self.changed
            if not path.name.endswith(".gpuops-bringup")
        ]

    def commit(self, unit: str, activate: Callable[[], str], revert: Callable[[], str]) -> None:
        """Both return what went wrong, or nothing."""
        problem = self._put(self.after, back_up=True)
        written = not problem
        problem = problem or activate()
        if not problem:
            return
        down = self._put(self.before, back_up=False) or (revert() if written else "")
        if down:
            summary = f"{unit} did not come back with its old settings either"
            raise StopError(
                Finding("runtime-down", summary, f"read `journalctl -u {unit}` on the host, now", [problem, down])
            )
        for backup in self.backups:
            Path(backup).unlink()
        raise failed(next(iter(self.theirs or self.after)), problem)

    def _put(self, texts: Mapping[Path, str | None], *, back_up: bool) -> str:
        try:
            for name in self.changed:
                path, text, old = name.resolve(), texts[name], self.before[name]  # A symlink stays one.
                if back_up and name in self.theirs and old is not None:
                    with beside(path, old) as copy:
                        self.backups.append(
                            str(copy.replace(f"{path}.{time.strftime('%Y%m%dT%H%M%S')}.{copy.name[-8:-4]}.bak"))
                        )
                if text is None:
                    path.unlink(missing_ok=True)
                elif text != text_of(path):
                    replace_file(path, text, 0o600 if name in self.private else 0o644)
        except OSError as error:
            return str(error)
        return ""
