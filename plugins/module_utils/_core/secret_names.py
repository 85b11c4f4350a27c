"""Tell the name of a secret (`DB_PWD`, `X-Api-Key`) from a name that is only about one (`secretName`, `tokenFile`)."""

from __future__ import annotations

import re
from functools import lru_cache

_LONGEST = 100
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# These patterns see a name as its words, in lower case, each after an underscore: _x_api_key.
_PASSWORD = re.compile(r"(passw(or)?d|passphrase|passcode)s?(_|$)|_(pwd|pass|pw)$")
_OTHER = re.compile(
    r"(token|secret|credentials?|_creds|_auth|authorization|cookie|dockerconfigjson|_pat|connection_string|_sig"
    r"|amz_signature|(api|access|secret|private|license)keys?|api_keys|[a-z]_key|_key_(data|base))$"
    r"|^_x(?=_).*_(auth|secret|token|key)_"  # An HTTP header of someone's own.
)
_INSIDE_A_VARIABLE = re.compile(r"_(token|secret|api_key)_")  # As in HF_TOKEN_PROD.
_ABOUT_ONE = re.compile(
    r"_(files?|path|dir|names?|namespace|ref|env|url|uri|endpoint|id|type|mode|ttl|seconds|timeout|expiry|length|size"
    r"|limit|count|stdin|policy|enabled|required|authentication|(label|taint|annotation|topology|public|gpg|client|host"
    r"|tls|ssl|cache|sort|config|map|selector|password)_key|(existing|pull|tls|cert|config)_secret)$"
)


def is_password(name: str) -> bool:
    """A password can be any text, even a plain word or several."""
    return is_secret(name) and bool(_PASSWORD.search(_words(name)))


@lru_cache(maxsize=4096)
def is_secret(name: str) -> bool:
    words = _words(name)
    named = _PASSWORD.search(words) or _OTHER.search(words) or (name.isupper() and _INSIDE_A_VARIABLE.search(words))
    return bool(named) and not _ABOUT_ONE.search(words)


def _words(name: str) -> str:
    return "".join(f"_{word}" for word in _WORD.findall(name[-_LONGEST:])).lower()
