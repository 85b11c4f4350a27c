"""The controller's half of a module that usually runs on the controller.

On the controller, the module's function is called right here. That saves a process and an import of
`kubernetes` for each task, and lets a long wait show its progress.
"""

from __future__ import annotations

import contextlib
import json
import os
import signal
import sys
from types import ModuleType
from typing import Any, Iterator

from ansible import context
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.plugins.action import ActionBase

from ..module_utils._command import end_with_parent
from ..module_utils._core.given_secrets import taken_in
from ..module_utils._entry import Call, Params, attempt
from ..module_utils._findings import Finding, result
from ..module_utils._values.versions import chart_version_problem
from ._console import progress
from ._run import in_our_role, role_cluster

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_VERSIONS = ("version", "driver_version")


class LocalAction(ActionBase):
    module: ModuleType
    _supports_async = True

    def run(self, tmp: None = None, task_vars: Params | None = None) -> Params:
        super().run(tmp, task_vars)
        arguments = without_blanks({**self._task.args, **role_cluster(self, task_vars or {})})
        numbers = [name for name in _VERSIONS if isinstance(arguments.get(name), float)]
        if numbers:  # The options' check would turn them into text, and hide that.
            return result([invalid_options([f"{name} {chart_version_problem(arguments[name])}" for name in numbers])])
        # The become, interpreter and connection that a play or an inventory sets are meant for its hosts.
        here = in_our_role(task_vars or {}) and self._task.delegate_to == "localhost"
        local = here or self._connection.transport in ("local", "ansible.builtin.local")
        if local:
            self._resolve_paths(arguments)
        if here or (local and self._is_plain(task_vars or {})):
            return self._call(arguments)
        outcome: Params = self._execute_module(
            module_args=arguments, task_vars=task_vars, wrap_async=bool(self._task.async_val)
        )
        return outcome

    def _is_plain(self, task_vars: Params) -> bool:
        """Would the module run as this user, in this Python, and in the foreground?"""
        variables = task_vars.get("ansible_delegated_vars", {}).get(self._task.delegate_to, task_vars)
        python = self._templar.template(variables.get("ansible_python_interpreter", sys.executable))
        return python == sys.executable and not self._connection.become and not self._task.async_val

    def _resolve_paths(self, arguments: Params) -> None:
        """A relative path starts where ansible-playbook was run, or else beside the playbook or its importer."""
        playbooks = (os.path.dirname(os.path.abspath(name)) for name in context.CLIARGS.get("args") or ())
        folders = (os.getcwd(), self._loader.get_basedir(), *playbooks)

        def resolve(path: Any) -> Any:
            found = (os.path.join(folder, path) for folder in folders)
            return next(filter(os.path.exists, found), path) if isinstance(path, str) and path else path

        for holder, key in (
            (arguments, "kubeconfig"),
            (arguments, "chart"),
            (arguments, "values_files"),
            (arguments, "policy_file"),
            (arguments, "bundle"),
            (arguments.get("proxy"), "ca_file"),
            (arguments.get("rancher"), "ca_file"),
            (arguments.get("prometheus"), "ca_file"),
            (arguments.get("mirror"), "package_files"),
        ):
            if isinstance(holder, dict) and key in holder:
                holder[key] = list(map(resolve, holder[key])) if isinstance(holder[key], list) else resolve(holder[key])

    def _call(self, arguments: Params) -> Params:
        environment: dict[str, Any] = {}
        self._compute_environment_string(environment)
        with _as_a_process(environment):
            checked = ArgumentSpecValidator(self.module.ARGUMENTS).validate(arguments)
            if checked.error_messages:
                taken_in(arguments)  # The messages can quote a value.
                return result([invalid_options(checked.error_messages)])
            return attempt(self.module.run, Call(checked.validated_parameters, self._task.check_mode, progress))


def without_blanks(arguments: Params) -> Params:
    """Plain data, in which an option that is null or empty counts as not given."""
    given = {name: value for name, value in arguments.items() if value not in (None, "", {})}
    plain: Params = json.loads(json.dumps(given, default=str))
    return plain


def invalid_options(messages: list[str]) -> Finding:
    return Finding(
        "options-invalid", "the task's options are not valid", "see `ansible-doc` for the module or role", messages
    )


@contextlib.contextmanager
def _as_a_process(environment: dict[str, Any]) -> Iterator[None]:
    """Apply the task's environment, and let `finally` blocks clean up before Ctrl-C ends the worker."""
    received: list[int] = []

    def unwind(number: int, _frame: object) -> None:
        received.append(number)
        if len(received) == 1:
            raise KeyboardInterrupt

    before = dict(os.environ)
    os.environ.update({name: str(value) for name, value in environment.items()})
    handlers = {number: signal.signal(number, unwind) for number in _STOP_SIGNALS}
    end_with_parent(signal.SIGTERM)  # After `kill -9` of ansible-playbook, its worker would go on changing the cluster.
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])
