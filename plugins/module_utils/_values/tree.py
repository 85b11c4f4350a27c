"""Merge and compare trees of Helm values."""

from __future__ import annotations

from typing import Any, Dict, Iterator, Mapping, Tuple

Values = Dict[str, Any]
Path = Tuple[Any, ...]  # Keys, and indexes into lists.
_ABSENT: Any = object()


def get(tree: Any, keys: str, default: Any = None) -> Any:
    found = at(tree, tuple(keys.split(".")))
    return default if found is None else found


def at(tree: Any, path: Path) -> Any:
    for key in path:
        tree = tree.get(key) if isinstance(tree, dict) else None
    return tree


def holds(tree: Any, path: Path) -> bool:
    """Does the tree set this key, be it through a list or a null above it?"""
    for key in path:
        if not isinstance(tree, dict):
            return True
        if key not in tree:
            return False
        tree = tree[key]
    return True


def dotted(path: Path) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f'."{key}"' if "." in key else f".{key}" for key in path)[1:]


def nest(keys: str | Path, value: Any) -> Values:
    for key in reversed(keys.split(".") if isinstance(keys, str) else keys):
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


def paths(tree: Any, path: Path = ()) -> Iterator[Path]:
    """Of every key and every item of a list, at any level."""
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree) if isinstance(tree, list) else ():
        yield (*path, key)
        yield from paths(value, (*path, key))


def flatten(tree: Values) -> dict[Path, Any]:
    """The leaves that say something. Each variable of an `env` list is a leaf, under its name."""
    flat = {}
    for path, value in leaves(tree):
        if _is_env(path[-1], value):
            flat.update({(*path, name): item for name, item in _by_name(value).items()})
        elif value not in (None, "", []):
            flat[path] = value
    return flat


def is_variable(path: Path) -> bool:
    return path[-2:-1] == ("env",)


def unflatten(flat: Mapping[Path, Any]) -> Values:
    """A None stays as a null, but no variable can be one."""
    layers = (
        nest(path[:-1], [value]) if is_variable(path) else nest(path, value)
        for path, value in flat.items()
        if value is not None or not is_variable(path)
    )
    return merge(*layers, env_by_name=True)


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
