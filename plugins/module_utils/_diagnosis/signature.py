"""A cause that a line of output gives away."""

from __future__ import annotations

import re
from dataclasses import dataclass

from .._findings import Finding

# Sources of lines, beside the names of containers.
ANY, WORKLOAD, HELM = "(?!helm$).*", "workload", "helm"
CUDA = rf"vectoradd-\d+|cuda-validation|plugin-validation|{WORKLOAD}"
DRIVER = "nvidia-driver-ctr"
PLUGIN = "nvidia-device-plugin(-ctr)?|gpu-feature-discovery(-ctr)?"
TOOLKIT = "nvidia-container-toolkit-ctr"


@dataclass(frozen=True)
class Signature:
    """`example` is a line as people search for it. `failures` is how many ends of the container make it lasting.

    With `lingers`, the container goes on running and never gets anywhere.
    """

    code: str
    source: str
    pattern: str
    example: str
    summary: str
    fix: str
    failures: int = 1
    lingers: bool = False

    def line_in(self, source: str, text: str) -> str | None:
        found = re.fullmatch(self.source, source) and re.search(self.pattern, text)
        return text[text.rfind("\n", 0, found.start()) + 1 :].partition("\n")[0].strip() if found else None

    def finding(self, *evidence: str) -> Finding:
        return Finding(self.code, self.summary, self.fix, list(evidence))
