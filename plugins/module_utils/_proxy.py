"""The one proxy setting, as environment variables and certificates. Hosts use it too."""

from __future__ import annotations

import re
import ssl
from dataclasses import dataclass, field
from typing import Any, Mapping, Sequence
from urllib.parse import quote, unquote

from ._core.files import CERTIFICATE_BYTES, read_limited
from ._core.redact import remember
from ._findings import Finding, StopError

_URL = re.compile(r"((?:https?|socks5h?)://)(?:(.+)@)?((?:[\w.-]+|\[[\da-fA-F:]+\])(?::\d{1,5})?)/?")
_ENCODED = re.compile(r"(?:[\w.~!$&'()*+,;=:-]|%[\da-fA-F]{2})*", re.ASCII)
_NAME = re.compile(r"[\w.:/*\[\]-]+")
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")
_ALWAYS_DIRECT = ("localhost", "127.0.0.1", ".svc", ".cluster.local")


@dataclass(frozen=True)
class Proxy:
    http: str = field(default="", repr=False)
    https: str = field(default="", repr=False)
    no_proxy: Sequence[str] = ()
    ca: str = ""

    @classmethod
    def from_option(cls, option: Mapping[str, Any] | None) -> Proxy:
        if not option:
            return cls()
        http, https = (_url(key, option[key] or "") for key in ("http", "https"))
        direct = " ".join(option["no_proxy"] or ()).replace(",", " ").split()
        for name in direct:
            if not _NAME.fullmatch(name):
                raise _invalid(f"gpu_proxy.no_proxy holds {name!r}", "list names, addresses and ranges")
        return cls(http or https, https or http, direct, _certificates(option["ca_file"]) if option["ca_file"] else "")

    @property
    def has_password(self) -> bool:
        return "@" in self.http + self.https

    def environment(self, *also_direct: str) -> dict[str, str]:
        """All six variables: some programs read only the upper-case ones, and some only the lower-case ones."""
        if not self.http:
            return {}
        direct = ",".join(dict.fromkeys([*self.no_proxy, *_ALWAYS_DIRECT, *also_direct]))
        variables = {"HTTP_PROXY": self.http, "HTTPS_PROXY": self.https, "NO_PROXY": direct}
        return {**variables, **{name.lower(): value for name, value in variables.items()}}


def _url(key: str, text: str) -> str:
    """Credentials that are valid in a URL are taken as percent-encoded. Any others are taken as typed."""
    if not text:
        return ""
    found = _URL.fullmatch(re.sub(r"[\r\n]", "", text).strip())  # A password made with `echo` ends in a newline.
    if not found:
        raise _invalid(f"gpu_proxy.{key} is not a URL", "write it as http://proxy.example.com:3128")
    scheme, login, address = found.groups("")
    decode = unquote if _ENCODED.fullmatch(login) else str
    parts = [decode(part).rstrip("\r\n") for part in login.split(":", 1)]
    for password in parts[1:]:
        remember(password)
    encoded = ":".join(quote(part, safe="") for part in parts)
    return f"{scheme}{encoded and encoded + '@'}{address}"


def _certificates(path: str) -> str:
    """Only the certificates: a key in the same file must not travel with them."""
    try:
        blocks = _CERTIFICATE.findall(read_limited(path, CERTIFICATE_BYTES).decode("latin-1").replace("\r\n", "\n"))
        text = "".join(f"{block}\n" for block in blocks)
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=text)
    except (ssl.SSLError, ValueError, TypeError) as error:
        fix = "give a PEM file; `openssl x509 -inform der` converts a binary one"
        raise _invalid("gpu_proxy.ca_file holds no certificate that can be read", fix) from error
    except OSError as error:
        raise _invalid(f"cannot read gpu_proxy.ca_file: {error}", "give the path of a PEM file") from error
    return text


def _invalid(summary: str, fix: str) -> StopError:
    return StopError(Finding("proxy-invalid", summary, fix))
