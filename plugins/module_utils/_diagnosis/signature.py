"""A cause that a line of output gives away."""

from __future__ import annotations

import re
from dataclasses import dataclass

from .._findings import Finding
from . import lines

# Sources of lines, beside the names of containers.
ANY, WORKLOAD, HELM = "(?!helm$).*", "workload", "helm"
CUDA = rf"vectoradd-\d+|cuda-validation|plugin-validation|{WORKLOAD}"
DRIVER = "nvidia-driver-ctr|openshift-driver-toolkit-ctr"
PLUGIN = "nvidia-device-plugin(-ctr)?|gpu-feature-discovery(-ctr)?"
TOOLKIT = "nvidia-container-toolkit-ctr"


@dataclass(frozen=True)
class Signature:
    """`example` is a line as people search for it. `failures` is how many ends of the container make it lasting.

    With `lingers`, the container goes on running and never gets anywhere.
    A `pattern` bounds each of its repeats, since one line can be the whole of a large log.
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
        if not found:
            return None
        before = text[max(found.start() - lines.READ // 2, 0) : found.start()].rpartition("\n")[2]
        return lines.shortened(before + text[found.start() :].partition("\n")[0], self.pattern)

    def finding(self, *evidence: str) -> Finding:
        return Finding(self.code, self.summary, self.fix, list(evidence))
