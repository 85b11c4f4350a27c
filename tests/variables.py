"""docs/variables.md, from their table and the roles' argument_specs. `python -m tests.variables` writes it."""

import re
from pathlib import Path

import yaml

from plugins.plugin_utils._variables import variables

PROJECT = Path(__file__).parents[1]
PAGE = PROJECT / "docs/variables.md"
_ROLES = ("preflight", "runtime", "conflicts", "operator", "verify", "report")
_SHARED = re.compile(r" Defaults to C\((gpu_\w+)\)\.")
_HEAD = """# Variables

Made from the roles' `argument_specs`. The playbooks have [a few of their own](reference.md#playbooks).
A relative path starts where you run `ansible-playbook`, or else beside the playbook. With
`gpu_cluster_host`, the paths that cluster tasks read or write are on that host.

| Scope | Means |
|---|---|
| host | Set it for all, a group or a host. Each node gets its own host's value |
| cluster | All hosts of the play must agree on it. Otherwise the run stops before any change (`settings-differ`) |

A variable that is not valid on one host stops all, since it may be what protects that host. So does a misspelt
name of one that protects or checks, such as `gpu_conflict_keep`.

A node's work is interrupted only if its own host has `gpu_allow_disruption`. That holds for GPU hosts
outside `--limit` too. A node with no host is disrupted only if all hosts of the run allow it.
"""
_SHARED_NOTE = (
    "Each role also takes these under its own prefix, such as `gpu_verify_kubeconfig`, which wins.\n"
    "`gpu_runtime_proxy` may differ between hosts.\n\n"
)
_COLUMNS = "| Variable | Scope | Type | Default | Meaning |\n|---|---|---|---|---|\n"
_MAPS = {
    "proxy": {"http": "http://proxy.example.com:3128"},
    "mirror": {"registry": "registry.example.com"},
    "rancher": {"url": "https://rancher.example.com", "token": "x"},
    "prometheus": {"url": "https://prometheus.example.com"},
    "test": {"image": "registry.example.com/test:1"},
    "expect": {"count": 8},
    "values": {"mig": {"strategy": "mixed"}},
}


def page():
    sections = {"Shared": {}}
    for role in (f"gpu_{name}" for name in _ROLES):
        entries = yaml.safe_load((PROJECT / "roles" / role / "meta/argument_specs.yml").read_text())["argument_specs"]
        for name, spec in (item for entry in entries.values() for item in entry.get("options", {}).items()):
            shared = variables()[name].shared
            if not (shared and shared.startswith("gpu_operator_")):
                sections.setdefault("Shared" if shared else role, {}).setdefault(shared or name, spec)
    return _HEAD + "".join(
        f"\n## {title}\n\n{_SHARED_NOTE * (title == 'Shared')}{_COLUMNS}"
        + "".join(_row(*item) for item in specs.items())
        for title, specs in sections.items()
    )


def another_value(variable):
    """A valid value that is not the variable's default."""
    kind = variable.spec["type"]
    if variable.name.endswith("version"):
        return "580.65.06"
    if kind == "dict":
        return _MAPS[variable.name.rpartition("_")[2]]
    return {"str": "other", "list": ["other"], "int": 7, "bool": not variable.default}[kind]


def _row(name, spec):
    default = f"`{str(spec['default']).lower()}`" if "default" in spec else ""
    meaning = re.sub(r"\b[CEV]\((.*?)\)", r"`\1`", _SHARED.sub("", spec["description"]))
    return f"| `{name}` | {variables()[name].scope} | {spec['type']} | {default} | {meaning} |\n"


if __name__ == "__main__":
    PAGE.write_text(page())
