"""The values check, with a chart and no cluster."""

from __future__ import annotations

from functools import partial
from typing import Any

from .._entry import Call
from .._findings import Finding, StopError, errors, result
from .._values import check, support
from . import chart as charts
from .helm import workspace
from .request import Request


def run(call: Call) -> dict[str, Any]:
    try:
        request = Request.from_params(call.params)
    except StopError as error:
        return _verdict(list(error.findings))
    settings = request.settings
    with workspace() as helm:
        chart = charts.fetch(helm, request)
        render = partial(charts.render, helm, chart)
        found = check.problems(chart, settings.values, render(settings.values), render, settings)
    findings = [*settings.findings, *(check.finding(problem, settings) for problem in found)]
    return _verdict(
        findings + support.untested(chart.version, call.params["kubernetes_version"] or ""), version=chart.version
    )


def _verdict(findings: list[Finding], **fields: Any) -> dict[str, Any]:
    return {**result(findings, valid=not errors(findings), **fields), "failed": False}
