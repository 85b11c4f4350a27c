"""The one redactor. It knows a secret by its name, its shape or its place, so the password `nvidia` ruins no result.

Its time is linear. To keep it so, a pattern that can run far either cannot fail after that, and so consumes what it
has read, or starts only at the start of a word.
"""

from __future__ import annotations

import re
from typing import Any

from .secret_names import is_password, is_secret

HIDDEN = "********"
_ESCAPES = re.compile(
    r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]?|\x1b[]PX^_][^\x07\x1b\n]*|\x1b[ -/]*[0-~]?"
    r"|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
)
_BARE_RETURN = re.compile(r"\r(?!\n)")  # It would write over its line.
_SHAPES = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?s:.*?)(?:-----END [A-Z ]{0,40}-----|\Z)"
    r"|(?<![A-Za-z0-9])(?:nvapi-[\w-]{4,}|hf_(?![a-z_]{0,24}\b)\w{6,}|(?:AKIA|ASIA)[A-Z0-9]{16}\b"
    r"|(?:gh[pousr]_|github_pat_|glpat-|dckr_pat_|xox[abprs]-|sha256~|hvs\.|ya29\.|AIza)[\w.-]{16,}"
    r"|sk-(?=[\w-]{0,20}[A-Z])[\w-]{20,}|eyJ[\w.+/=-]{20,}|K10[0-9a-f]{64}::\S+"
    r"|(?:token|kubeconfig)-[a-z0-9-]{5,30}:[a-z0-9]{40,})"
)
_BARE = r"""(?:[^\s"']|["'](?![\s,;:)}\]]|\Z))+"""  # Up to a space, or to a quote that closes the text around it.
# The first group is what shows that a secret follows.
_AFTER_A_SIGN = re.compile(
    r"(\b(?i:bearer +(?!(?:tokens?|auth[a-z]*|scheme|header)(?![\w-])|(?:realm|error)=))"
    r"|\b[Bb]asic +(?=[\w+/]{0,40}?[a-z][A-Z0-9])(?=[\w+/=]{8})"
    r"|\blogin +\S{1,100}\s+password +|\b(?:login|sshpass)\b[^\n]{0,120}? -p *"
    rf"""|(?<!\S)(?:-[uU]|--(?:proxy-)?user|--creds)[ =]['"]?[^\s:]{{1,100}}:(?!\d+\b)){_BARE}"""
)
_URL = re.compile(r"""(://|(?:proxy|PROXY)["']?(?:=|: )["']?)((?:(?!://)\S)*)""")
_NO_LOGIN = re.compile(r"""[^:]*[/"'\[]|[^:]*:\d+[/"']|git$""")  # A path or a port comes before the @.
# Where a whole text is a proxy's URL, the password can hold anything.
_PROXY_NAME = re.compile(r"^https?$|proxy$", re.IGNORECASE)
_QUOTE = r"""(?:\\{0,7}["'])?"""  # Logs hold JSON inside JSON.
_NAME = re.compile(
    rf"(?<![\w.-])(?:(?i:name){_QUOTE}: ?{_QUOTE}(?P<variable>[\w.-]+){_QUOTE},?\s*{_QUOTE}(?i:value){_QUOTE}: ?"
    rf"|(?P<name>[\w.-]+){_QUOTE}(?P<sign>[ \t]*(?:=>|:=|[=:])[ \t]*)"
    rf"|(?P<flag>--?\w[\w.-]*){_QUOTE},?[ \t]+(?!{_QUOTE}-))"
)
_STRING = r""""(?:[^"\\\n]|\\.)*"?|'(?:[^'\n]|'')*'?"""
_VALUE = re.compile(
    r'''(?P<quoted>"""(?s:\\.|.)*?(?:"{3,5}|\Z)|\'\'\'(?s:.)*?(?:'{3,5}|\Z)'''
    rf"""|\\{{1,7}}"[^"\n]*"?|b?(?:{_STRING})(?:\w{_BARE})?)"""
    rf"""|\[\s*(?=["'#])(?:{_STRING}|[^]"'])*\]?"""
    r"|[|>][-+]?\r?\n(?P<indent>[ \t]+)[^\n]*(?:\n(?P=indent)[^\n]*)*"
    rf"|(?:(?i:bearer|basic|token|apikey|digest|negotiate) +)?{_BARE}"
)
_NO_SECRET = re.compile(
    r"""(?:(?i:true|false|null|none|<nil>)|""|''|\[\]|\{\}|\{)(?![^\s,;)}\]])"""
    r"""|\$\{\w+\}(?!\w)|\$\([a-z]+ |\{\{ |\{\\*["']|\{ """
)
_SENTENCE = re.compile(r"(?!(?i:bearer|basic|token|apikey|digest|negotiate) )[A-Z]?[a-z]{1,12}[:,]? (?!\w+=)\S")
_REST_OF_LINE = re.compile(r"[^\r\n]*")
_UNLIKE_A_WORD = re.compile(r"(?=.*\d)(?=.*[A-Za-z]).{8}|.{20}")
_known: set[str] = set()


def remember(secret: str) -> None:
    """Hide this text wherever it stands, as when a server repeats it. Not if it could be an ordinary word."""
    if _UNLIKE_A_WORD.match(secret):
        _known.add(secret)


def redact_text(text: str) -> str:
    """For any text: a message, a log, a config file. Terminal escapes go too."""
    text = _BARE_RETURN.sub("\n", _ESCAPES.sub("", text))
    for secret in sorted(_known, key=len, reverse=True):
        text = text.replace(secret, HIDDEN)
    text = _without_named(_URL.sub(_without_login, _SHAPES.sub(HIDDEN, text)))
    return _AFTER_A_SIGN.sub(rf"\1{HIDDEN}", text)


def redact(data: Any, name: str = "") -> Any:
    """Redact every text, and hide the values of keys, variables and flags that are named as secrets."""
    if isinstance(data, dict):
        if data.get("kind") == "Secret":
            data = {**data, **{key: HIDDEN for key in ("data", "stringData") if key in data}}
        return {key: redact(item, str(data.get("name", "") if key == "value" else key)) for key, item in data.items()}
    if isinstance(data, (list, tuple)):
        pairs = zip(["", *data], data)
        return [redact(item, before if is_flag(before) and not is_flag(item) else name) for before, item in pairs]
    if data not in (None, "", True, False, "true", "false") and is_secret(name):
        return HIDDEN
    if not isinstance(data, str):
        return data
    if "@" in data and _PROXY_NAME.search(name):
        login, _, address = data.rpartition("@")
        colon = login.find(":", login.find("://") + 1)
        data = f"{login[: colon + 1]}{HIDDEN}@{address}" if colon >= 0 else data
    return redact_text(data)


def is_flag(item: Any) -> bool:
    """Is this an argument such as `--token`, whose value is the next one?"""
    return isinstance(item, str) and bool(re.fullmatch(r"--?\w[\w.-]*", item))


def _without_login(url: re.Match[str]) -> str:
    login, _, address = url[2].rpartition("@")
    if not login or address.startswith("sha256:") or _NO_LOGIN.match(login):
        return url[0]
    user, colon, password = login.partition(":")
    return f"{url[1]}{user + colon if password else ''}{HIDDEN}@{address}"  # A user alone is a token.


def _without_named(text: str) -> str:
    """Hide what follows a secret's name. Any other value is searched in turn, since it can hold more."""
    parts, done = [], 0
    for named in _NAME.finditer(text):
        value = _secret_after(named) if named.start() >= done else None
        if value:
            quote = '"' if value.lastgroup == "quoted" else ""
            parts += [text[done : named.end()], f"{quote}{HIDDEN}{quote}"]
            done = value.end()
    return "".join([*parts, text[done:]])


def _secret_after(named: re.Match[str]) -> re.Match[str] | None:
    name, sign = named["variable"] or named["name"] or named["flag"], named["sign"] or ""
    text, start = named.string, named.end()
    if name.lower() == "key":  # As in "API key: ..."
        name = text[max(named.start() - len("license "), 0) : named.start()].rstrip().rpartition(" ")[2].lower() + "key"
    if not is_secret(name) or _NO_SECRET.match(text, start):
        return None
    before = text[max(named.start() - 100, 0) : named.start()]
    password = is_password(name) and name != "pass"
    harmless = (
        name == "PWD" and text.startswith("/", start),
        sign.startswith(":") and before.endswith("/"),  # An image and its tag; or namespace/pod: what it says.
        sign == ": " and not password and _SENTENCE.match(text, start),  # "cannot fetch token: connection refused"
        sign == ": " and name in ("pass", "Secret") and before[-2:-1].isalpha(),  # "it did not pass: ..."
    )
    value = None if any(harmless) else _VALUE.match(text, start)
    if value and (password or "cookie" in name.lower()) and text[start] not in "\"'[|>":
        return _whole_line(named, before) or value
    return value


def _whole_line(named: re.Match[str], before: str) -> re.Match[str] | None:
    """In a file with one setting to a line, a value with no quotes can hold spaces."""
    rest = None if before.rpartition("\n")[2].strip(" \t+-") else _REST_OF_LINE.match(named.string, named.end())
    more_settings = rest and named["sign"] == "=" and (not named["name"].isupper() or re.search(r" [\w.-]+=", rest[0]))
    return None if more_settings or not named["sign"] else rest
