"""Read YAML as Helm reads it."""

from __future__ import annotations

from typing import Any

import yaml

from .._findings import Finding, StopError
from .tree import Values, merge

MAX_BYTES = 1024 * 1024
MAX_ITEMS = 200_000
MAX_DEPTH = 50


class _Loader(yaml.SafeLoader):
    """Helm has no dates, no base-60 numbers, and no keys but strings."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        pairs = super().construct_mapping(node, deep).items()
        return {str(key).lower() if isinstance(key, bool) else str(key): value for key, value in pairs}

    def construct_yaml_int(self, node: yaml.ScalarNode) -> Any:
        return node.value if ":" in node.value else super().construct_yaml_int(node)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_yaml_int)
for _tag in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _loader, node: node.value)


def documents(text: str | bytes) -> list[Any]:
    return [document for document in yaml.load_all(text, _Loader) if document is not None]


def read_values(path: str) -> Values:
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise _invalid(path, "it is larger than 1 MiB")
        found = documents(data)
    except OSError as error:
        raise _invalid(path, str(error.strerror)) from error
    except yaml.MarkedYAMLError as error:  # Its own text quotes the line, which may hold a secret.
        raise _invalid(
            path, f"line {error.problem_mark.line + 1 if error.problem_mark else '?'}: {error.problem}"
        ) from error
    except (yaml.YAMLError, RecursionError) as error:
        raise _invalid(path, str(error).splitlines()[0]) from error
    if not all(isinstance(document, dict) for document in found):
        raise _invalid(path, "its top level is not a map of keys")
    if not _within_limits(found):
        raise _invalid(path, f"with its aliases expanded, it has over {MAX_ITEMS} items or {MAX_DEPTH} levels")
    return merge(*found)


def _within_limits(level: list[Any]) -> bool:
    budget = MAX_ITEMS
    for _ in range(MAX_DEPTH):
        parents = [
            item.values() if isinstance(item, dict) else item for item in level if isinstance(item, (dict, list))
        ]
        budget -= sum(map(len, parents))
        if budget < 0 or not parents:
            return budget >= 0
        level = [child for parent in parents for child in parent]
    return False


def _invalid(path: str, reason: str) -> StopError:
    return StopError(
        Finding("values-file-invalid", f"cannot read the values file {path}", "correct the file or its path", [reason])
    )
