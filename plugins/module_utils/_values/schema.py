"""Objects against a schema, as the API server sees them."""

from __future__ import annotations

from typing import Any, Iterator

from .._cluster.objects import Obj
from .problems import INVALID, UNKNOWN_KEY, Problem, capped, nearest
from .tree import Path

_KINDS = {
    "object": "a map",
    "array": "a list",
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
}


def violations(schema: Obj, data: Any) -> Iterator[Problem]:
    """No message quotes a value, which may be a secret."""
    from jsonschema import Draft4Validator  # It takes 0.1 s, which a run with nothing to change is spared.

    yield from capped(_unknown(schema, data, ()))
    for error in Draft4Validator(schema).iter_errors(as_stored(schema, data)):
        rule: Any = error.validator_value
        path = tuple(error.absolute_path)
        if error.validator == "type":
            fix = {"string": "put it in quotes", "integer": "write it without quotes"}.get(str(rule), "correct it")
            kinds = [rule] if isinstance(rule, str) else rule
            yield Problem(INVALID, path, f"must be {' or '.join(_KINDS[kind] for kind in kinds)}", fix)
        elif error.validator == "enum":
            yield Problem(INVALID, path, "has a value that is not allowed", f"use one of {', '.join(map(str, rule))}")
        elif error.validator == "required":
            yield Problem(INVALID, path, f"is not complete: {error.message}", "add it")
        else:
            fix = error.schema.get("x-fix", "correct it")
            yield Problem(INVALID, path, f"breaks the rule {error.validator}: {rule}", fix)


def as_stored(schema: Obj, data: Any) -> Any:
    """Without nulls and unknown fields, and with the schema's defaults."""
    if isinstance(data, list):
        return [as_stored(schema.get("items", {}), item) for item in data]
    if not isinstance(data, dict):
        return data
    defaults = {key: inner["default"] for key, inner in schema.get("properties", {}).items() if "default" in inner}
    given = {**defaults, **{key: value for key, value in data.items() if value is not None}}
    inner = {key: _schema_of(schema, key) for key in given}
    return {key: as_stored(part, given[key]) for key, part in inner.items() if part is not None}


def _schema_of(schema: Obj, key: str) -> Obj | None:
    """None for a field that the API server drops."""
    found = schema.get("properties", {}).get(key, schema.get("additionalProperties"))
    if isinstance(found, dict):
        return found
    return {} if found or "properties" not in schema or schema.get("x-kubernetes-preserve-unknown-fields") else None


def _unknown(schema: Obj, data: Any, path: Path) -> Iterator[Problem]:
    if isinstance(data, list):
        for index, item in enumerate(data):
            yield from _unknown(schema.get("items", {}), item, (*path, index))
    for key, value in data.items() if isinstance(data, dict) else ():
        inner = _schema_of(schema, key)
        if inner is not None:
            yield from _unknown(inner, value, (*path, key))
        elif value is not None:
            meant = nearest(key, schema["properties"])
            fix = (
                f"did you mean {meant}?"
                if meant
                else f"take it out; the fields here are {', '.join(schema['properties'])}"
            )
            yield Problem(UNKNOWN_KEY, (*path, key), "is not a known field, so it would be dropped", fix)
