"""The one table of variables. Each is a host's own and is honoured, or is the cluster's and must agree on all hosts."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from ..module_utils._values.files import documents

HOST, CLUSTER = "host", "cluster"
_ROLES = Path(__file__).parents[2] / "roles"
_CLUSTER_ROLES = ("preflight", "conflicts", "operator", "verify")

# Each name, its scope, and the roles that also take it under their own prefix.
_TABLE: tuple[tuple[str, str, tuple[str, ...]], ...] = (
    ("gpu_ssh", HOST, ()),
    ("gpu_node_name", HOST, ()),
    ("gpu_expect", HOST, ()),
    ("gpu_allow_disruption", HOST, ("preflight", "runtime", "conflicts", "operator")),
    ("gpu_runtime_set_proxy", HOST, ()),
    ("gpu_conflicts_keep", HOST, ()),
    ("gpu_verify_image", HOST, ()),
    ("gpu_verify_command", HOST, ()),
    ("gpu_verify_test", HOST, ()),
    ("gpu_verify_every_slice", HOST, ()),
    ("gpu_verify_uncordon", HOST, ()),
    ("gpu_verify_image_pull_secrets", HOST, ()),
    ("gpu_verify_timeout", HOST, ()),
    ("gpu_verify_metrics", HOST, ()),
    ("gpu_operator_driver_job_timeout", HOST, ()),
    ("gpu_kubeconfig", CLUSTER, _CLUSTER_ROLES),
    ("gpu_context", CLUSTER, _CLUSTER_ROLES),
    ("gpu_cluster_host", CLUSTER, _CLUSTER_ROLES),
    ("gpu_proxy", CLUSTER, ("preflight", "runtime", "operator")),
    ("gpu_mirror", CLUSTER, ("preflight", "operator", "verify")),
    ("gpu_conflicts_rancher", CLUSTER, ()),
    ("gpu_operator_chart", CLUSTER, ("preflight",)),
    ("gpu_operator_version", CLUSTER, ("preflight",)),
    ("gpu_operator_namespace", CLUSTER, ("preflight",)),
    ("gpu_operator_values", CLUSTER, ("preflight",)),
    ("gpu_operator_values_files", CLUSTER, ("preflight",)),
    ("gpu_operator_wait_timeout", CLUSTER, ()),
    ("gpu_operator_remove_adopted", CLUSTER, ()),
    ("gpu_operator_driver_version", CLUSTER, ()),
    ("gpu_operator_driver_batch", CLUSTER, ()),
    ("gpu_operator_driver_max_failures", CLUSTER, ()),
    ("gpu_operator_export_file", CLUSTER, ()),
    ("gpu_operator_export_policy_file", CLUSTER, ()),
    ("gpu_verify_namespace", CLUSTER, ()),
    ("gpu_verify_metrics_timeout", CLUSTER, ()),
    ("gpu_verify_prometheus", CLUSTER, ()),
    ("gpu_report_dir", CLUSTER, ()),
    ("gpu_diagnose_pod", CLUSTER, ()),
    ("gpu_diagnose_bundle", CLUSTER, ()),
    ("gpu_diagnose_save", CLUSTER, ()),
)
_OWN_SCOPE = {"gpu_runtime_proxy": HOST}  # One driver serves all nodes, but each runtime can have a proxy of its own.
_BLANK = {"str": "", "bool": False, "list": [], "dict": {}}
NAMES_THE_CLUSTER = ("gpu_kubeconfig", "gpu_context", "gpu_cluster_host")


@dataclass(frozen=True)
class Variable:
    """`shared` is the variable that a role's own falls back to. `spec` is its type, as Ansible's options have it."""

    name: str
    scope: str
    spec: dict[str, Any]
    default: Any
    shared: str | None = None


@lru_cache(maxsize=None)
def variables() -> dict[str, Variable]:
    """Types and defaults are those of the roles' argument specs."""
    options = {
        name: option
        for file in sorted(_ROLES.glob("*/meta/argument_specs.yml"))
        for entry in documents(file.read_bytes())[0]["argument_specs"].values()
        for name, option in entry.get("options", {}).items()
    }
    found = {}
    for name, scope, roles in _TABLE:
        prefixed = [f"gpu_{role}_{name.replace('gpu_operator_', '').replace('gpu_', '')}" for role in roles]
        option = next((options[key] for key in (name, *prefixed) if key in options), {"type": "str"})
        spec = {key: option[key] for key in ("type", "elements") if key in option}
        default = "localhost" if name == "gpu_cluster_host" else option.get("default", _BLANK.get(spec["type"]))
        found[name] = Variable(name, scope, spec, default)
        found.update({key: Variable(key, _OWN_SCOPE.get(key, scope), spec, default, name) for key in prefixed})
    return found
