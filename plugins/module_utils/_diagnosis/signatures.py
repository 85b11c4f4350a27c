"""Every layer's signatures. The first that fits wins, so a cause stands before the generic lines that follow it."""

from __future__ import annotations

from .layers import driver, helm, host, monitoring, operator, plugin, runtime, workload
from .signature import Signature

SIGNATURES = tuple(
    item for layer in (host, driver, runtime, operator, plugin, workload, monitoring, helm) for item in layer.SIGNATURES
)


def match(source: str, text: str, *, running: bool = False) -> tuple[Signature, str] | None:
    lines = ((item, item.line_in(source, text)) for item in SIGNATURES if item.lingers or not running)
    return next(((item, line) for item, line in lines if line), None)
