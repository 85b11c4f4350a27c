"""Check the hosts' variables before any change: each by itself, and the cluster's against each other."""

from __future__ import annotations

import difflib
import json
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Iterator, Mapping

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ..module_utils._cluster.disagreement import settings_differ
from ..module_utils._findings import ERROR, WARNING, Finding, listed
from ..module_utils._metrics import settings as prometheus
from ..module_utils._options import EXPECT, MIRROR, PROMETHEUS, PROXY, RANCHER, TEST
from ..module_utils._values.versions import chart_version_problem, driver_version_problem
from ._variables import CLUSTER, Variable, variables

if TYPE_CHECKING:
    from ._host_variables import HostSettings

_NOT_SETTINGS = ("gpu_hosts", "gpu_hosts_required", "gpu_plan", "gpu_result", "gpu_diagnosis")
# Without one of these, a run removes what was to stay, skips a check, interrupts work, or reaches another cluster.
_MUST_NOT_BE_MISSED = (
    *("gpu_kubeconfig", "gpu_context", "gpu_operator_values", "gpu_operator_values_files", "gpu_proxy", "gpu_mirror"),
    *("gpu_conflicts_keep", "gpu_verify_test", "gpu_expect", "gpu_allow_disruption", "gpu_verify_uncordon"),
)
_KEYS = {"proxy": PROXY, "mirror": MIRROR, "rancher": RANCHER, "prometheus": PROMETHEUS, "test": TEST, "expect": EXPECT}
_VERSIONS = {
    "gpu_operator_driver_version": driver_version_problem,
    "gpu_operator_version": chart_version_problem,
    "gpu_preflight_version": chart_version_problem,
}
_KINDS = {"dict": "a map", "list": "a list", "int": "a whole number", "bool": "true or false", "str": "text"}


def findings(hosts: Mapping[str, HostSettings]) -> list[Finding]:
    """One host's mistake stops all, since its settings may be what protects it from a change to the cluster."""
    return [*(list(invalid(hosts)) or _differing(hosts)), *_misspelt(hosts)]


def checked(variable: Variable, value: Any) -> tuple[Any, str | None]:
    """The value in its type, and what is wrong with it. Ansible's own messages can quote it, and it may be a secret."""
    name, kind = variable.name, variable.spec["type"]
    if value is None or (value == "" and kind in ("dict", "str")):
        return variable.default, None
    problem = _VERSIONS[name](value) if name in _VERSIONS else ""
    if problem:
        return variable.default, problem
    outcome = ArgumentSpecValidator({"value": variable.spec}).validate({"value": value})
    options = _KEYS.get(name.rpartition("_")[2], {}).get("options", {}) if kind == "dict" else {}
    if outcome.error_messages:
        return variable.default, f"must be {_KINDS[kind]}" + (f", with the keys {', '.join(options)}" * bool(options))
    value = json.loads(json.dumps(outcome.validated_parameters["value"], default=str))
    return value, next(_problems(name, options, value), None)


def invalid(hosts: Mapping[str, HostSettings]) -> Iterator[Finding]:
    having: dict[str, list[str]] = {}
    for host, settings in hosts.items():
        for name, problem in settings.problems.items():
            having.setdefault(f"{name}: {problem}", []).append(host)
    seen = [f"{line} (on {listed(names)})" for line, names in having.items()]
    if seen:
        fix = "correct them; docs/variables.md lists all variables"
        yield Finding("options-invalid", "some variables are not valid", fix, seen)


def _problems(name: str, options: Mapping[str, Any], value: Any) -> Iterator[str]:
    if options and set(value) - set(options):
        yield f"can have only the keys {', '.join(options)}"
    elif name.endswith(("test", "expect")) and value:
        if isinstance(value.get("driver"), float):
            yield "YAML read its driver as a number, which drops zeros at its end; put it in quotes"
        yield from ArgumentSpecValidator(options).validate(value).error_messages
    elif name.endswith("prometheus"):
        yield from prometheus.problems(value)
    elif name.endswith("timeout") and value < 1:
        yield "must be 1 or more seconds"


def _differing(hosts: Mapping[str, HostSettings]) -> list[Finding]:
    found: dict[str, Finding] = {}
    for name, variable in variables().items():
        if variable.scope == CLUSTER and variable.shared not in found:
            finding = settings_differ(name, {host: settings.values[name] for host, settings in hosts.items()})
            found.update({name: finding} if finding and not _is_the_runtimes(name, hosts) else {})
    return list(found.values())


def _is_the_runtimes(name: str, hosts: Mapping[str, HostSettings]) -> bool:
    """With no gpu_proxy, the role gpu_runtime lends its own to preflight, for the chart's download."""
    return name == "gpu_preflight_proxy" and all(
        host.values[name] == host.values["gpu_runtime_proxy"] for host in hosts.values()
    )


def _misspelt(hosts: Mapping[str, HostSettings]) -> list[Finding]:
    """A name that one of ours is made from is the user's own."""
    found = {}
    for settings in hosts.values():
        for name in (name for name in settings.given if name not in settings.uses):
            meant = _nearest(name)
            if meant:
                missed = meant in _MUST_NOT_BE_MISSED and settings.given[name] not in (None, "", [], {})
                severity = ERROR if missed else WARNING
                fix = f"did you mean {meant}?" + " If it is your own, give it another name" * (severity == ERROR)
                summary = f"nothing here reads the variable {name}"
                found[name, severity] = Finding("variable-unknown", summary, fix, severity=severity)
    return list(found.values())


@lru_cache(maxsize=None)
def _nearest(name: str) -> str | None:
    known = [*variables(), *_NOT_SETTINGS]
    return None if name in known else next(iter(difflib.get_close_matches(name, known, 1, 0.92)), None)
