"""An earlier run's report must not pass for that of a run which ended before it could write one."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from ...module_utils._findings import Finding
from . import files, model

UNFINISHED = Finding(
    "run-unfinished",
    "the run has not reached its report",
    "wait for it to end; if it has, see its output, and run again",
)


def replace(folder: str, cause: Finding) -> None:
    """A folder that cannot be written to is named by the report itself."""
    path = Path(os.path.expandvars(folder)).expanduser()
    with suppress(OSError):
        if folder and any(path.glob("gpu-report.*")):
            files.write(path, {**model.build({}, ()), "causes": [{**cause.as_dict(), "nodes": []}]})
