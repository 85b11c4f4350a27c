"""Text for the person who watches the run."""

from __future__ import annotations

import re

from ansible import constants
from ansible.utils.display import Display

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # A log line must not be able to drive the terminal.


def say(text: str) -> None:
    """Under any callback but the default one, stdout may be a document that text would break."""
    callback = constants.config.get_config_value("DEFAULT_STDOUT_CALLBACK")
    Display().display(_CONTROL.sub("", text), stderr=callback not in ("default", "ansible.builtin.default"))


def progress(text: str) -> None:
    Display().display(_CONTROL.sub("", text), stderr=True)
