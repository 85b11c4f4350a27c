"""One proxy setting, in the forms that Helm and the driver container need."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Mapping, Sequence

from .._cluster.objects import OURS, Obj
from .._cluster.resources import CONFIG_MAPS, SECRETS, Resource
from .._findings import Finding, StopError
from .._values.tree import Values, env_list
from .stored import our_secret

SECRET_NAME = "gpuops-bringup-proxy"
CA_NAME = "gpuops-bringup-proxy-ca"
_URL = re.compile(r"(https?|socks5h?)://(.+@)?[\w.\-\[\]:]+/?")
_ALWAYS_DIRECT = ("localhost", "127.0.0.1", ".svc", ".cluster.local")


@dataclass(frozen=True)
class Proxy:
    http: str = field(default="", repr=False)
    https: str = field(default="", repr=False)
    no_proxy: Sequence[str] = ()
    ca_file: str | None = None
    ca: str = ""

    @classmethod
    def from_option(cls, option: Mapping[str, Any] | None) -> Proxy:
        if not option:
            return cls()
        for key in ("http", "https"):
            if option[key] and not _URL.fullmatch(option[key]):
                raise _invalid(f"gpu_proxy.{key} is not a URL", "write it as http://proxy.example.com:3128")
        try:
            ca = Path(option["ca_file"]).read_text(encoding="utf-8-sig") if option["ca_file"] else ""
        except (OSError, UnicodeDecodeError) as error:
            raise _invalid(f"cannot read gpu_proxy.ca_file: {error}", "give the path of a PEM file") from error
        certificates = re.findall(r"-----BEGIN CERTIFICATE-----.+?-----END CERTIFICATE-----", ca, re.DOTALL)
        if option["ca_file"] and not certificates:
            raise _invalid("gpu_proxy.ca_file holds no certificate", "give the path of a PEM file")
        http, https = option["http"] or option["https"] or "", option["https"] or option["http"] or ""
        direct = [name.strip() for entry in option["no_proxy"] for name in entry.split(",") if name.strip()]
        return cls(http, https, direct, option["ca_file"], "".join(f"{text}\n" for text in certificates))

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

    def for_driver(self, namespace: str, api_address: str) -> tuple[Values, list[tuple[Resource, Obj]]]:
        """The chart's values, and the objects that they name."""
        driver: Values = {}
        objects = []
        if self.has_password:
            driver["secretEnv"] = SECRET_NAME
            objects.append((SECRETS, our_secret(SECRET_NAME, namespace, self.environment(api_address))))
        elif self.http:
            driver["env"] = env_list(self.environment(api_address))
        if self.ca:
            driver["certConfig"] = {"name": CA_NAME}
            metadata = {"name": CA_NAME, "namespace": namespace, "labels": OURS}
            objects.append((CONFIG_MAPS, {"metadata": metadata, "data": {"proxy-ca.crt": self.ca}}))
        return ({"driver": driver} if driver else {}), objects


def _invalid(summary: str, fix: str) -> StopError:
    return StopError(Finding("proxy-invalid", summary, fix))
