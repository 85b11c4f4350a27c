"""One limit on the nesting of every file that users give us. Code that walks their data can then recurse."""

from __future__ import annotations

import json
from typing import Any

MAX_DEPTH = 50
TOO_DEEP = f"it has over {MAX_DEPTH} levels"


def require_shallow(data: Any) -> None:
    level = [data] if isinstance(data, (dict, list)) else []
    for _ in range(MAX_DEPTH):
        level = [
            item
            for holder in level
            for item in (holder.values() if isinstance(holder, dict) else holder)
            if isinstance(item, (dict, list))
        ]
    if level:
        raise ValueError(TOO_DEEP)


def load_json(text: str | bytes) -> Any:
    try:
        data = json.loads(text)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    require_shallow(data)
    return data
