"""What every module does around its one call, whether Ansible runs it or its action plugin does."""

from __future__ import annotations

import socket
import sys
from dataclasses import dataclass
from typing import Any, Callable, Dict

from ansible.module_utils.basic import AnsibleModule

from ._core.redact import redact
from ._findings import Finding, StopError, result

Params = Dict[str, Any]
_PACKAGES = {"yaml": "PyYAML"}


@dataclass(frozen=True)
class Call:
    params: Params
    check_mode: bool = False
    progress: Callable[[str], None] = lambda _line: None


def attempt(run: Callable[[Call], Params], call: Call) -> Params:
    """`run` imports the code that needs third-party packages, so that a missing one is caught here."""
    try:
        return run(call)
    except StopError as error:
        return result(error.findings)
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        return result([package_missing(_PACKAGES.get(package, package))])
    finally:  # The client writes a kubeconfig's key to a file, and counts on `atexit`, which Ansible's workers skip.
        if "kubernetes.config.kube_config" in sys.modules:
            sys.modules["kubernetes.config.kube_config"]._cleanup_temp_files()


def package_missing(package: str) -> Finding:
    return Finding(
        "python-package-missing",
        f"the Python package {package} is not installed for {sys.executable} on {socket.gethostname()}",
        f"{sys.executable} -m pip install {package}   (the collection's requirements.txt lists them all)",
    )


class _Module(AnsibleModule):
    """Hides secrets by field in the system log, and in `invocation`, even when the options are refused."""

    def log(self, msg: str, log_args: Params | None = None) -> None:
        super().log(f"Invoked with {_shown(self.params)}")

    def exit_json(self, **outcome: Any) -> None:
        super().exit_json(**outcome, invocation={"module_args": _shown(self.params)})

    def fail_json(self, msg: str, **outcome: Any) -> None:
        super().fail_json(msg, **outcome, invocation={"module_args": _shown(self.params)})


def _shown(params: Params) -> Params:
    """An option that starts with an underscore is the action plugin's, and can hold a whole config file."""
    shown: Params = redact({name: value for name, value in params.items() if not name.startswith("_")})
    return shown


def run_module(arguments: Params, run: Callable[[Call], Params]) -> None:
    module = _Module(arguments, supports_check_mode=True)
    outcome = attempt(run, Call(module.params, module.check_mode))
    if outcome.pop("failed", False):
        module.fail_json(**outcome)
    module.exit_json(**outcome)
