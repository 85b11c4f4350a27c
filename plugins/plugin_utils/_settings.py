"""Check the variables of all roles at the start, so that a later role's cannot fail the run half way."""

from __future__ import annotations

import difflib
from pathlib import Path
from typing import Any, Callable, Collection, Iterator

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ..module_utils._findings import WARNING, Finding
from ..module_utils._metrics import settings as prometheus
from ..module_utils._options import EXPECT, MIRROR, PROMETHEUS, PROXY, RANCHER, TEST
from ..module_utils._values.files import documents

_ROLES = Path(__file__).parents[2] / "roles"
_ELSEWHERE = (
    "gpu_hosts",
    "gpu_hosts_required",
    "gpu_plan",
    "gpu_result",
    "gpu_diagnosis",
    "gpu_diagnose_pod",
    "gpu_diagnose_bundle",
    "gpu_diagnose_save",
)
_KEYS = {"proxy": PROXY, "mirror": MIRROR, "rancher": RANCHER, "prometheus": PROMETHEUS, "test": TEST, "expect": EXPECT}


def check(names: Collection[str], value_of: Callable[[str], Any]) -> Iterator[Finding]:
    """`names` are all variables that are set."""
    known, seen = set(_ELSEWHERE), {}
    for name, shared, spec in _options():
        known.update((name, shared))
        if name in names or shared in names:
            value = value_of(name if name in names else shared)
            meant = shared if shared in names and value_of(shared) == value else name
            for problem in _problems(name, spec, value):
                seen[meant] = problem
    if seen:
        fix = "correct them; docs/variables.md lists all variables"
        yield Finding(
            "options-invalid", "some variables are not valid", fix, [f"{name}: {text}" for name, text in seen.items()]
        )
    for name in (name for name in names if name.startswith("gpu_") and name not in known):
        for close in difflib.get_close_matches(name, known, 1, 0.92):
            yield Finding(
                "variable-unknown",
                f"nothing here reads the variable {name}",
                f"did you mean {close}?",
                severity=WARNING,
            )


def check_strategy(strategy: str) -> Iterator[Finding]:
    """These ignore `run_once`, so every host would change the cluster by itself."""
    if strategy.endswith(("free", "host_pinned")):
        yield Finding(
            "strategy-unsupported",
            f"the strategy {strategy} lets each host run ahead, but cluster work is done once for all",
            "give the play `strategy: linear`",
        )


def check_folders(playbooks: Collection[str], read: Collection[str]) -> Iterator[Finding]:
    """`read` has the running play's folder and the inventory's sources."""
    folders = {(path.parent if path.is_file() else path).resolve() for path in map(Path, read)}
    for home in {Path(name).resolve().parent for name in playbooks if Path(name).is_file()} - folders:
        unread = [str(home / name) for name in ("group_vars", "host_vars") if (home / name).is_dir()]
        if unread:
            summary = "Ansible does not give an imported playbook the variables that are beside yours"
            fix = "move those for the GPU nodes beside the inventory, or use the roles in a play of your own"
            yield Finding("playbook-vars-unread", summary, fix, unread, severity=WARNING)


def _options() -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Each role's variable, and the shared one that it falls back to."""
    for file in sorted(_ROLES.glob("*/meta/argument_specs.yml")):
        for entry in documents(file.read_bytes())[0]["argument_specs"].values():
            for name, spec in (entry.get("options") or {}).items():
                shared = str(spec["description"]).partition("Defaults to C(")[2].partition(")")[0]
                yield name, shared or name, {key: spec[key] for key in ("type", "elements") if key in spec}


def _problems(name: str, spec: dict[str, Any], value: Any) -> Iterator[str]:
    """Ansible's own messages can quote the value, which may be a secret."""
    checked = ArgumentSpecValidator({"value": spec}).validate({"value": value})
    keys = _KEYS.get(name.rpartition("_")[2], {}).get("options") if spec["type"] == "dict" else None
    if checked.error_messages:
        kind = {"dict": "a map", "list": "a list", "int": "a whole number", "bool": "true or false"}.get(
            spec["type"], "text"
        )
        yield f"must be {kind}" + (f", with the keys {', '.join(keys)}" if keys else "")
    elif keys and set(checked.validated_parameters["value"] or ()) - set(keys):
        yield f"can have only the keys {', '.join(keys)}"
    elif name.endswith("test") and value:
        yield from ArgumentSpecValidator(TEST["options"]).validate(checked.validated_parameters["value"]).error_messages
    elif name.endswith("prometheus"):
        yield from prometheus.problems(checked.validated_parameters["value"] or {})
    elif name.endswith("timeout") and (checked.validated_parameters["value"] or 0) < 1:
        yield "must be 1 or more seconds"
