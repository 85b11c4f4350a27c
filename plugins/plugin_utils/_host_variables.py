"""Any host's variables, from a task that runs once and is handed only the first host's."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Collection, Mapping

from ansible.errors import AnsibleError
from ansible.parsing.vault import EncryptedString
from ansible.plugins.action import ActionBase

from ..module_utils._core.redact import remember
from ._settings import checked
from ._variables import variables

_SAME_EVERYWHERE = ("hostvars", "groups", "ansible_play_hosts_all", "ansible_play_hosts", "ansible_play_batch")
# A lookup or an included file can read variables that its text does not name, unless it is one of these sources.
_READS_MORE = re.compile(
    r"\b(?:include|import|vars)\b|\b(?:lookup|query|q)\((?![^,)]*(?:\b(?:env|file|pipe|url)\b|vault|secret|password|ssm))"
)
_CAN_HOLD_SECRETS = ("_values", "_test", "_command", "_proxy", "_mirror", "_rancher", "_prometheus")
_NO_VALUE = "its template cannot be worked out"


@dataclass(frozen=True)
class HostSettings:
    """`values` has each variable of the table, converted to its type, unless it is among the `problems`.

    `given` has the host's variables that start with `gpu_`, as written. `uses` has each word in its templates,
    and the variable of that name if there is one.
    """

    values: Mapping[str, Any]
    problems: Mapping[str, str]
    given: Mapping[str, Any]
    uses: Mapping[str, Any]
    address: str | None = None

    @property
    def is_complete(self) -> bool:
        """A host whose turn has not come has no facts yet, and its templates may need them."""
        return not any(problem.startswith(_NO_VALUE) for problem in self.problems.values())


class HostVariables:
    """A value that is made from the same text on many hosts is worked out once.

    That keeps a large fleet quick, and asks a secret store once, which may give another token each time.
    """

    def __init__(self, action: ActionBase, task_vars: Mapping[str, Any]) -> None:
        self._action, self._task_vars = action, task_vars
        self._manager = action._task.get_variable_manager()
        self.inventory = self._manager._inventory
        self._texts: dict[int, tuple[Any, str, frozenset[str]]] = {}
        self._results: dict[object, tuple[Any, str | None]] = {}
        self.has_vaulted = False
        self._hosts: dict[str, HostSettings] = {}

    def of(self, host: str) -> HostSettings:
        if host not in self._hosts:
            self._hosts[host] = self._read(self._raw(host))
        return self._hosts[host]

    def _raw(self, host: str) -> Mapping[str, Any]:
        """As this task would have them on that host: with the play's, the role's and the import's."""
        task, own = self._action._task, self._task_vars
        found = self._manager.get_vars(
            play=task.get_play(),
            host=self.inventory.get_host(host),
            task=task,
            _hosts=[host],  # Otherwise it lists the play's hosts anew, for each of them.
            _hosts_all=[host],
        )
        return {**found, **{name: own[name] for name in (*_SAME_EVERYWHERE, "ansible_search_path") if name in own}}

    def _read(self, raw: Mapping[str, Any]) -> HostSettings:
        values: dict[str, Any] = {}
        problems, uses = {}, {}
        for name, variable in variables().items():
            if name not in raw:
                values[name] = values.get(variable.shared or "", variable.default)
                continue
            sources = self._sources(name, raw)
            uses.update({source: raw.get(source) for source in sources})
            key = (name, *sorted(sources.items()))
            if key not in self._results:
                self._hide_vaulted(sources if name.endswith(_CAN_HOLD_SECRETS) else (), raw)
                self._results[key] = self._evaluate(name, raw)
            values[name], problem = self._results[key]
            if problem and variable.shared not in problems:
                problems[name] = problem
        given, address = {name: raw[name] for name in raw if name.startswith("gpu_")}, raw.get("ansible_host")
        with suppress(AnsibleError):
            address = self._template(address, raw) if "{" in str(address) else address
        return HostSettings(values, problems, given, uses, address and str(address))

    def _sources(self, name: str, raw: Mapping[str, Any]) -> dict[str, str]:
        """The text of a variable, and of every variable that its templates may name."""
        found, waiting = {}, [name]
        while waiting:
            name = waiting.pop()
            if name not in found and name not in (*_SAME_EVERYWHERE, "vars"):
                found[name], words = self._text(raw.get(name))
                waiting += words
        return found

    def _text(self, value: Any) -> tuple[str, frozenset[str]]:
        if id(value) not in self._texts:
            text = json.dumps(value, default=id, skipkeys=True)
            words = set(re.findall(r"\w+", re.sub(r"\\.", " ", text))) if re.search("{[{%]", text) else set()
            words.update(["inventory_hostname"] if words and _READS_MORE.search(text) else [])
            self._texts[id(value)] = (value, text, frozenset(words))  # Holding the value keeps its id from reuse.
        return self._texts[id(value)][1:]

    def _hide_vaulted(self, names: Collection[str], raw: Mapping[str, Any]) -> None:
        """What the user encrypted, or named as Ansible's docs name an encrypted file's variables, is a secret."""
        found: list[object] = [
            raw[name] for name in names if name.startswith("vault_") and isinstance(raw.get(name), str)
        ]
        json.dumps([raw.get(name) for name in names], default=found.append, skipkeys=True)
        for value in (value for value in found if isinstance(value, (str, EncryptedString))):
            with suppress(AnsibleError):  # One that cannot be decrypted is named as invalid, if it is used.
                remember(str(value).strip())
                self.has_vaulted = True

    def _evaluate(self, name: str, raw: Mapping[str, Any]) -> tuple[Any, str | None]:
        try:
            value = self._template(raw[name], raw)
        except AnsibleError as error:
            undefined = re.search(r"'[\w.]+' is undefined", str(error))  # The rest of the message can quote a secret.
            return variables()[name].default, _NO_VALUE + (f": {undefined[0]}" if undefined else "")
        return checked(variables()[name], value)

    def _template(self, value: Any, raw: Mapping[str, Any]) -> Any:
        return self._action._templar.copy_with_new_env(available_variables=raw).template(value)
