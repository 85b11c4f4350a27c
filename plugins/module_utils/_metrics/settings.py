"""What can be wrong with the settings that name a Prometheus. No message quotes them."""

from __future__ import annotations

import re
from typing import Any, Mapping

SERVICE = re.compile(r"([a-z0-9-]+)/((?:https?:)?[a-z0-9-]+:[a-z0-9-]+)(/[\w/-]*)?")
_URL = re.compile(r"https?://[^@\s?#]+")


def problems(settings: Mapping[str, Any]) -> list[str]:
    url, service, token = (str(settings.get(key) or "") for key in ("url", "service", "token"))
    rules = {
        "url must start with http:// or https://, and hold no password": url and not _URL.fullmatch(url),
        "service must be written as namespace/name:port": service and not SERVICE.fullmatch(service),
        "give url or service, not both": url and service,
        "token and ca_file need a url": (token or settings.get("ca_file")) and not url,
        "token must be one word": not re.fullmatch(r"[!-~]*", token.strip()),
    }
    return [rule for rule, broken in rules.items() if broken]
