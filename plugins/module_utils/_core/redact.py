"""Hide secrets by where they stand, not by their text: the password `nvidia` must not ruin a result."""

from __future__ import annotations

import re
from typing import Any

HIDDEN = "********"
_URL_PASSWORD = re.compile(r"(://[^/:\s]*:)(?!\d+(?:/|,\S*://))[^\s]*@")
# Where a whole text is a proxy's URL, the password can hold anything.
_PROXY_NAME = re.compile(r"^https?$|proxy$", re.IGNORECASE)
_PROXY_PASSWORD = re.compile(r"^((?:.*?://)?[^:]*:).*@", re.DOTALL)
_SECRET_NAME = re.compile(
    r"(passw(or)?d|_pass|passphrase|token|credentials?|(api|private|license)_?key|secret(_?(access_?)?key)?|auth(orization)?)$",
    re.IGNORECASE,
)
_IN_LOGS = re.compile(
    r"(?i:\b(bearer|basic|--?(?:password|token|api-key)) +)[^\s\"']+"
    r"|(?:(?<=://)|(?i:(?<=proxy=)(?!\w+://)))[^\s/@]+(?=@)"
    r"|\b(?:eyJ|nvapi-|hf_|ghp_)[\w.-]{20,}|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*"
)
_ASSIGNMENT = re.compile(
    r"""\b([\w-]+)(["']?[ \t]*[=:][ \t]*)("(?:[^"\\\n]|\\.)*"|'[^'\n]*'|\[[^\]]*\]|[^\s"'\[{]\S*)"""
)


def redact_text(text: str) -> str:
    return _URL_PASSWORD.sub(rf"\1{HIDDEN}@", text)


def redact_config(text: str) -> str:
    """For TOML, JSON, and lines of NAME=value."""
    return _ASSIGNMENT.sub(
        lambda match: f'{match[1]}{match[2]}"{HIDDEN}"' if _SECRET_NAME.search(match[1]) else match[0],
        redact_text(text),
    )


def redact_log(text: str) -> str:
    return redact_config(_IN_LOGS.sub(lambda match: f"{match[1] or ''} {HIDDEN}".lstrip(), text))


def redact(data: Any, name: str = "") -> Any:
    """Hide passwords in URLs, and the values of keys and environment variables that are named as secrets."""
    if isinstance(data, dict):
        if data.get("kind") == "Secret":
            data = {**data, **{key: HIDDEN for key in ("data", "stringData") if key in data}}
        return {key: redact(item, str(data.get("name", "") if key == "value" else key)) for key, item in data.items()}
    if isinstance(data, list):
        return [redact(item, name) for item in data]
    if isinstance(data, str) and _PROXY_NAME.search(name):
        return _PROXY_PASSWORD.sub(rf"\1{HIDDEN}@", data)
    if isinstance(data, str):
        return HIDDEN if data and _SECRET_NAME.search(name) else redact_text(data)
    return data
