"""Every layer's signatures. The first that fits wins, so a cause stands before the generic lines that follow it."""

from __future__ import annotations

import re
from functools import lru_cache

from .layers import driver, helm, host, monitoring, operator, plugin, runtime, workload
from .signature import Signature

SIGNATURES = tuple(
    item for layer in (host, driver, runtime, operator, plugin, workload, monitoring, helm) for item in layer.SIGNATURES
)


@lru_cache(maxsize=1024)  # A wait asks again at every change in the cluster.
def match(source: str, text: str, *, running: bool = False) -> tuple[Signature, str] | None:
    text = re.sub(r"(?m)^\++ .*", "", text)  # A shell's trace shows what it looks for, too.
    lines = ((item, item.line_in(source, text)) for item in SIGNATURES if item.lingers or not running)
    return next(((item, line) for item, line in lines if line), None)
