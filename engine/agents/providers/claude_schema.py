"""Which output schemas the API can enforce without changing what they mean."""

from collections.abc import Iterator, Mapping
from typing import Any

from anthropic import transform_schema

_MOST_OPTIONAL = 24
_MOST_UNIONS = 16
_UNSUPPORTED = {"$ref", "allOf", "patternProperties", "prefixItems", "if", "not"}


def native_schema(schema: Mapping[str, Any]) -> dict[str, Any] | None:
    """The schema as the API takes it. Bounds and patterns become descriptions."""
    try:
        parts = list(_parts(schema))
        optional = sum(
            len(set(p.get("properties", ())) - set(p.get("required", ()))) for p in parts
        )
        unions = sum(bool(_choices(p)) or isinstance(p.get("type"), list) for p in parts)
        if optional > _MOST_OPTIONAL or unions > _MOST_UNIONS or not all(map(_fits, parts)):
            return None
        return transform_schema(dict(schema))
    except (AttributeError, TypeError, ValueError):  # a part that is `true`, a list or untyped
        return None


def _parts(schema: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    yield schema
    items = [schema["items"]] if "items" in schema else []
    for child in (*schema.get("properties", {}).values(), *items, *_choices(schema)):
        yield from _parts(child)


def _choices(schema: Mapping[str, Any]) -> list[Any]:
    return [*schema.get("anyOf", ()), *schema.get("oneOf", ())]


def _fits(part: Mapping[str, Any]) -> bool:
    kind = part.get("type", [])
    kinds = [kind] if isinstance(kind, str) else kind
    if _UNSUPPORTED & part.keys() or (kinds and _choices(part)):
        return False
    if "object" in kinds:
        # The API allows only the keys that are listed, so a map could only ever be empty.
        listed = set(part.get("properties", ()))
        closed = part.get("additionalProperties", False) is False
        return closed and bool(listed) and listed >= set(part.get("required", ()))
    return "array" not in kinds or "items" in part
