from __future__ import annotations

from ansible.plugins.action import ActionBase

from ..module_utils._entry import Params
from ..plugin_utils._run import digest


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Params | None = None) -> Params:
        super().run(tmp, task_vars)
        options = dict(self._task.args)
        entry, settings = options.pop("entry", {}), dict(options.pop("settings", {}))
        settings.update({f"gpu_{name}": options.pop(name, "") for name in ("kubeconfig", "context")})
        environment: Params = {}
        self._compute_environment_string(environment)
        settings["module_defaults"] = options
        settings["environment"] = {
            name: value for name, value in environment.items() if name.startswith(("K8S_AUTH_", "KUBECONFIG"))
        }
        return {
            "changed": False,
            "started": (task_vars or {}).get("gpu_result", {}).get("started"),
            "entry": {**entry, "settings": {name: digest(value) for name, value in settings.items()}},
        }
