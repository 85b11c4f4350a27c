from __future__ import annotations

from ansible.plugins.action import ActionBase

from ..module_utils._entry import Params
from ..plugin_utils._run import digest


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Params | None = None) -> Params:
        super().run(tmp, task_vars)
        options = dict(self._task.args)
        checked = options.pop("checked")
        if "findings" not in checked:  # The check itself broke down.
            return {"failed": True, "msg": checked["msg"]}
        entry = options.pop("entry", {})
        environment: Params = {}
        self._compute_environment_string(environment)
        settings = {
            "module_defaults": options,
            "environment": {
                name: value for name, value in environment.items() if name.startswith(("K8S_AUTH_", "KUBECONFIG"))
            },
        }
        return {
            "changed": False,
            **({"failed": True, "msg": checked["msg"]} if checked["status"] == "failed" else {}),
            "findings": checked["findings"],
            "run": {key: checked[key] for key in ("status", "play", "started", "findings")},
            "entry": {**entry, "settings": {name: digest(value) for name, value in settings.items()}},
        }
