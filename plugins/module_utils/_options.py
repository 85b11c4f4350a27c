"""Options that several modules share. Their documentation is in `doc_fragments`."""

from __future__ import annotations

from typing import Any

from ansible.module_utils.basic import env_fallback


def _from_environment(name: str, kind: str, **more: Any) -> dict[str, Any]:
    return {"type": kind, "fallback": (env_fallback, [f"K8S_AUTH_{name}"]), **more}


CLUSTER: dict[str, Any] = {
    "kubeconfig": _from_environment("KUBECONFIG", "path"),
    "context": _from_environment("CONTEXT", "str"),
    "host": _from_environment("HOST", "str"),
    "api_key": _from_environment("API_KEY", "str", no_log=True),
    "ca_cert": _from_environment("SSL_CA_CERT", "path"),
    "client_cert": _from_environment("CERT_FILE", "path"),
    "client_key": _from_environment("KEY_FILE", "path", no_log=False),
    "validate_certs": _from_environment("VERIFY_SSL", "bool"),
    "api_was_up": {"type": "bool", "default": False},
}

EXPECT: dict[str, Any] = {"type": "dict", "options": {"count": {"type": "int"}, "model": {}, "driver": {}}}

TEST: dict[str, Any] = {
    "type": "dict",
    "options": {
        "image": {"required": True},
        "command": {"type": "list", "elements": "str"},
        "expect": {},
        "timeout": {"type": "int", "default": 1800},
    },
}

# Passwords are hidden by their field, since no_log would mask their text wherever it occurs in a result.
PROXY: dict[str, Any] = {
    "type": "dict",
    "options": {
        "http": {},
        "https": {},
        "no_proxy": {"type": "list", "elements": "str"},
        "ca_file": {"type": "path"},
    },
}

HOSTS: dict[str, Any] = {
    "type": "list",
    "elements": "dict",
    "options": {
        "name": {"required": True},
        "node_name": {},
        "address": {},
        "facts": {"type": "dict"},
        "unreachable": {},
        "ssh": {"type": "bool", "default": True},
        "expect": EXPECT,
        "active": {"type": "bool", "default": True},
        "in_run": {"type": "bool", "default": True},
        "settings": {"type": "dict", "default": {}},
        "allow_disruption": {"type": "bool"},
        "keep": {"type": "list", "elements": "str"},
        "job_timeout": {"type": "int"},
        "set_proxy": {"type": "bool", "default": True},
        "proxy": {"type": "dict"},
        "verify": {
            "type": "dict",
            "options": {
                "image": {},
                "command": {"type": "list", "elements": "str"},
                "test": {"type": "dict"},
                "every_slice": {"type": "bool"},
                "uncordon": {"type": "bool"},
                "image_pull_secrets": {"type": "list", "elements": "str", "no_log": False},
                "timeout": {"type": "int"},
            },
        },
    },
}

VERIFY_IMAGE = "nvcr.io/nvidia/k8s/cuda-sample:vectoradd-cuda12.5.0-ubuntu22.04"

MIRROR: dict[str, Any] = {
    "type": "dict",
    "options": {
        "registry": {},
        "username": {},
        "password": {"no_log": False},
        "pull_secrets": {"type": "list", "elements": "str", "no_log": False},
        "package_files": {"type": "list", "elements": "path"},
    },
}

CHART: dict[str, Any] = {
    "chart": {"default": "https://helm.ngc.nvidia.com/nvidia/gpu-operator"},
    "version": {},
    "proxy": PROXY,
    "mirror": MIRROR,
}

VALUES: dict[str, Any] = {
    "release_values": {"type": "dict", "default": {}},
    "values_files": {"type": "list", "elements": "path", "default": []},
}

PLACE: dict[str, Any] = {
    "namespace": {"default": "gpu-operator"},
    "allow_disruption": {"type": "bool", "default": False},
}

RELEASE: dict[str, Any] = {**CHART, **VALUES, **PLACE}

KEEP: dict[str, Any] = {"type": "list", "elements": "str", "default": []}

RANCHER: dict[str, Any] = {
    "type": "dict",
    "options": {"url": {"required": True}, "token": {"required": True, "no_log": False}, "ca_file": {"type": "path"}},
}

PROMETHEUS: dict[str, Any] = {
    "type": "dict",
    "options": {"url": {}, "token": {"no_log": False}, "ca_file": {"type": "path"}, "service": {}},
}

NAMES: dict[str, Any] = {"type": "list", "elements": "str"}

# The options of gpu_verify_pod. A driver upgrade makes the same call.
VERIFY: dict[str, Any] = {
    **CLUSTER,
    "nodes": NAMES,
    "hosts": HOSTS,
    "image": {"default": VERIFY_IMAGE},
    "command": NAMES,
    "expect": EXPECT,
    "test": TEST,
    "every_slice": {"type": "bool", "default": False},
    "uncordon": {"type": "bool", "default": False},
    "mirror": MIRROR,
    "image_pull_secrets": {"type": "list", "elements": "str", "default": [], "no_log": False},
    "namespace": {},
    "timeout": {"type": "int", "default": 300},
}
