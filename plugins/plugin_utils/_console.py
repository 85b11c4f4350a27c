"""Text for the person who watches the run."""

from __future__ import annotations

from ansible import constants
from ansible.utils.display import Display

from ..module_utils._core.redact import redact_text


def say(text: str) -> None:
    """Under any callback but the default one, stdout may be a document that text would break."""
    callback = constants.config.get_config_value("DEFAULT_STDOUT_CALLBACK")
    Display().display(redact_text(text), stderr=callback not in ("default", "ansible.builtin.default"))


def progress(text: str) -> None:
    Display().display(redact_text(text), stderr=True)
