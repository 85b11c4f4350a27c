"""Merge and compare trees of Helm values."""

from __future__ import annotations

from typing import Any, Dict, Iterator, Tuple

Values = Dict[str, Any]
Path = Tuple[str, ...]
_ABSENT: Any = object()


def get(tree: Any, dotted: str, default: Any = None) -> Any:
    for key in dotted.split("."):
        tree = tree.get(key) if isinstance(tree, dict) else None
    return default if tree is None else tree


def nest(dotted: str, value: Any) -> Values:
    for key in reversed(dotted.split(".")):
        value = {key: value}
    tree: Values = value
    return tree


def merge(*layers: Values, env_by_name: bool = False) -> Values:
    """Later layers win. As in Helm, maps merge and lists replace; `env` lists can merge by name instead."""
    merged: Values = {}
    for layer in layers:
        for key, new in layer.items():
            old = merged.get(key)
            if isinstance(new, dict):
                merged[key] = merge(old if isinstance(old, dict) else {}, new, env_by_name=env_by_name)
            elif env_by_name and _is_env(key, old) and _is_env(key, new):
                merged[key] = list({**_by_name(old), **_by_name(new)}.values())
            else:
                merged[key] = new
    return merged


def subtract(tree: Values, known: Values, *, same_value: bool) -> Values:
    """What `tree` has beyond the keys of `known`. With `same_value`, a key goes only if its value agrees too."""
    rest: Values = {}
    for key, value in tree.items():
        other = known.get(key, _ABSENT)
        if isinstance(value, dict) and isinstance(other, dict):
            left = subtract(value, other, same_value=same_value)
        elif _is_env(key, value) and _is_env(key, other):
            names = _by_name(other)
            left = [item for item in value if (item not in other if same_value else item["name"] not in names)]  # type: ignore[assignment]
        else:
            if other is _ABSENT or (same_value and other != value):
                rest[key] = value
            continue
        if left:
            rest[key] = left
    return rest


def leaves(tree: Values, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from leaves(value, (*path, key))
        else:
            yield (*path, key), value


def env_of(values: Values, component: str) -> dict[str, Any]:
    items = get(values, f"{component}.env", [])
    return {name: item.get("value") for name, item in _by_name(items).items()} if _is_env("env", items) else {}


def env_list(variables: dict[str, str]) -> list[Values]:
    return [{"name": name, "value": value} for name, value in variables.items()]


def _is_env(key: str, value: Any) -> bool:
    named = isinstance(value, list) and all(
        isinstance(item, dict) and isinstance(item.get("name"), str) for item in value
    )
    return key == "env" and named


def _by_name(items: Any) -> dict[str, Values]:
    return {item["name"]: item for item in items}
