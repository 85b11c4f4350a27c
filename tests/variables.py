"""docs/variables.md, from the roles' argument_specs. `python -m tests.variables` rewrites it."""

import re
from pathlib import Path

import yaml

PROJECT = Path(__file__).parents[1]
PAGE = PROJECT / "docs/variables.md"
_ROLES = ("preflight", "runtime", "conflicts", "operator", "verify", "report")
_SHARED = re.compile(r" Defaults to C\((gpu_\w+)\)\.")
_HEAD = """# Variables

Made from the roles' `argument_specs`. The playbooks have [a few of their own](reference.md#playbooks).
A relative path starts where you run `ansible-playbook`, or else beside the playbook.
"""
_SHARED_NOTE = "Each role also takes these under its own prefix, such as `gpu_verify_kubeconfig`, which wins.\n\n"


def page():
    sections = {"Shared": {}}
    for role in (f"gpu_{name}" for name in _ROLES):
        entries = yaml.safe_load((PROJECT / "roles" / role / "meta/argument_specs.yml").read_text())["argument_specs"]
        for name, spec in (item for entry in entries.values() for item in entry.get("options", {}).items()):
            shared = _SHARED.search(spec["description"])
            if not (shared and shared[1].startswith("gpu_operator_")):
                sections.setdefault("Shared" if shared else role, {}).setdefault(shared[1] if shared else name, spec)
    return _HEAD + "".join(
        f"\n## {title}\n\n{_SHARED_NOTE * (title == 'Shared')}| Variable | Type | Default | Meaning |\n|---|"
        "---|---|---|\n" + "".join(_row(*item) for item in specs.items())
        for title, specs in sections.items()
    )


def _row(name, spec):
    default = f"`{str(spec['default']).lower()}`" if "default" in spec else ""
    meaning = re.sub(r"\b[CEV]\((.*?)\)", r"`\1`", _SHARED.sub("", spec["description"]))
    return f"| `{name}` | {spec['type']} | {default} | {meaning} |\n"


if __name__ == "__main__":
    PAGE.write_text(page())
