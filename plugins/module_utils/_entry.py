"""What every module does around its one call, whether Ansible runs it or its action plugin does."""

from __future__ import annotations

import os
import socket
import sys
import traceback
from dataclasses import dataclass, replace
from typing import Any, Callable, Dict

from ansible.module_utils.basic import AnsibleModule

from ._core.files import CERTIFICATE_BYTES, require_small_file
from ._core.given_secrets import taken_in
from ._core.redact import redact, redact_text
from ._findings import Finding, StopError, result

Params = Dict[str, Any]
_PACKAGES = {"yaml": "PyYAML"}
CRASHED = "task-failed"
_FRAMES_SHOWN = 6
# Results that are written to a file or to the release as they are. The first three never leave the action plugin.
_WRITTEN_BACK = ("files", "dump", "undo", "content", "derived_values", "runtime_proxy")


@dataclass(frozen=True)
class Call:
    params: Params
    check_mode: bool = False
    progress: Callable[[str], None] = lambda _line: None


def attempt(run: Callable[[Call], Params], call: Call) -> Params:
    """Nothing leaves unredacted, be it a result or an exception."""
    return redacted(_outcome(run, replace(call, params=taken_in(call.params))))


def redacted(outcome: Params) -> Params:
    return {key: value if key in _WRITTEN_BACK else _texts_redacted(value) for key, value in outcome.items()}


def _outcome(run: Callable[[Call], Params], call: Call) -> Params:
    """`run` imports the code that needs third-party packages, so that a missing one is caught here."""
    try:
        _check_ca_files(call.params)
        return run(call)
    except StopError as error:
        return result(error.findings)
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        return result([package_missing(_PACKAGES.get(package, package))])
    except Exception as error:  # noqa: BLE001  Ansible would print it as it is, with every error that led to it.
        return result([_crash(error)])
    finally:  # The client writes a kubeconfig's key to a file, and counts on `atexit`, which Ansible's workers skip.
        if "kubernetes.config.kube_config" in sys.modules:
            sys.modules["kubernetes.config.kube_config"]._cleanup_temp_files()


def _texts_redacted(data: Any) -> Any:
    """Not by key, as `redact` does: here a key can be the name of a host."""
    if isinstance(data, dict):
        return {key: _texts_redacted(item) for key, item in data.items()}
    if isinstance(data, (list, tuple)):
        return list(map(_texts_redacted, data))
    return redact_text(data) if isinstance(data, str) else data


def _check_ca_files(params: Params) -> None:
    """The HTTP library would read these whole."""
    for option in ("rancher", "prometheus"):
        path = (params.get(option) or {}).get("ca_file")
        try:
            if path and os.path.exists(path):
                require_small_file(path, CERTIFICATE_BYTES)
        except OSError as error:
            summary = f"cannot use {path} as the ca_file of {option}"
            raise StopError(Finding("options-invalid", summary, "give a PEM file", [str(error.strerror)])) from error


def _crash(error: Exception) -> Finding:
    frames = traceback.extract_tb(error.__traceback__)[-_FRAMES_SHOWN:]
    places = [f"in {frame.name}, {os.path.basename(frame.filename)} line {frame.lineno}" for frame in reversed(frames)]
    fix = "clear the cause quoted and run again; if it names none, report these lines as a bug"
    return Finding(
        CRASHED, "a task failed with an unexpected error", fix, [f"{type(error).__name__}: {error}", *places]
    )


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
        super().fail_json(redact_text(msg), **outcome, invocation={"module_args": _shown(self.params)})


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
