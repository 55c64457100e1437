"""One flat reading of a JSON Schema, whichever dialect and indirection it uses.

`$ref`, `allOf`, and a union of one schema with null all mean "this, and also that". A
schema is therefore a list of layers, and its keywords are those of the layers, merged.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from msgspec import Struct

from .document import Document, brief, shaped, steps
from .model import Unsupported

Raw = dict[str, Any]

# Two schemas are one `.tb` type if the same layers give them these.
_STRUCTURE = {"properties", "required", "additionalProperties", "enum", "const"}
_STRUCTURE |= {"anyOf", "oneOf", "patternProperties"}
_LOWER_BOUNDS = {"minimum", "exclusiveMinimum", "minLength", "minItems"}
_UPPER_BOUNDS = {"maximum", "exclusiveMaximum", "maxLength", "maxItems"}
_SUBSCHEMAS = {"items", "additionalProperties"}
_MAX_LAYERS = 200


class _Layer(Struct, rename="camel"):
    """The keywords that are read, so that a wrong one is refused in one place."""

    type: str | list[str | None] = []
    properties: dict[str, Any] = {}
    required: list[str] | bool = []  # Many put a stray Boolean here.
    enum: list[Any] = []
    all_of: list[Any] = []
    any_of: list[Any] = []
    one_of: list[Any] = []
    format: str = ""
    pattern: str = ""
    title: str | None = None
    description: str | None = None
    minimum: int | float = 0
    maximum: int | float = 0
    exclusive_minimum: bool | int | float = 0
    exclusive_maximum: bool | int | float = 0
    min_length: int | float = 0
    max_length: int | float = 0
    min_items: int | float = 0
    max_items: int | float = 0


@dataclass
class Schema:
    """`kinds` are the JSON types allowed besides null; none means any.

    `variants` are the alternatives of a union of several, and `name` is the one that a
    reference gave it.
    """

    layers: dict[int, Raw] = field(default_factory=dict)
    keywords: Raw = field(default_factory=dict)
    kinds: set[str] = field(default_factory=set)
    nullable: bool = False
    variants: list[Any] = field(default_factory=list)
    identity: frozenset[int] = frozenset()
    name: str = ""

    @property
    def description(self) -> str:
        return str(self.keywords.get("description") or "").strip()


class Schemas:
    """Flattens the schemas of one document, each once."""

    def __init__(self, document: Document) -> None:
        self.document = document
        # Holding the schema itself keeps its id from being reused.
        self._known: dict[int, tuple[Raw, Schema]] = {}
        self._open: set[int] = set()

    def __getitem__(self, raw: object) -> Schema:
        if raw is True:
            return Schema()
        if not isinstance(raw, dict):
            raise Unsupported("its schema is not an object")
        if id(raw) not in self._known:
            if id(raw) in self._open:
                raise Unsupported("its schema is defined as itself")
            self._open.add(id(raw))
            try:
                self._known[id(raw)] = raw, self._flatten(raw)
            finally:
                self._open.remove(id(raw))
        return self._known[id(raw)][1]

    def _flatten(self, raw: Raw) -> Schema:
        layer = shaped(raw, _Layer)
        schema = Schema(layers={id(raw): raw})
        parts = [(self[part], "") for part in layer.all_of]
        if ref := raw.get("$ref"):
            target = self[self.document.target(ref)]
            path = steps(ref)
            named = path[-2:-1] in (["schemas"], ["$defs"], ["definitions"])
            parts.insert(0, (target, path[-1] if named else ""))
        structure = _STRUCTURE & raw.keys()
        for keyword, union in ("anyOf", layer.any_of), ("oneOf", layer.one_of):
            variants = [variant for variant in union if not _is_null(variant)]
            schema.nullable |= len(variants) < len(union)
            if len(variants) == 1:
                parts.append((self[variants[0]], ""))
                structure.discard(keyword)
            else:
                schema.variants += variants

        schema.identity = frozenset([id(raw)] if structure else [])
        for part, _ in parts:
            schema.layers |= part.layers
            schema.identity |= part.identity
            schema.nullable |= part.nullable
            schema.variants = schema.variants or part.variants
        if len(schema.layers) > _MAX_LAYERS:
            raise Unsupported(f"its schema combines over {_MAX_LAYERS} others")
        same = (name or p.name for p, name in parts if p.identity == schema.identity)
        schema.name = next(filter(None, same), "")
        for each in schema.layers.values():
            _merge(schema, each)
        return schema


def _is_null(raw: object) -> bool:
    return isinstance(raw, dict) and (
        raw.get("type", "") in ("null", None, ["null"]) or raw.get("enum") == [None]
    )


def _merge(schema: Schema, layer: Raw) -> None:
    """Narrow `schema` by one layer. Where that means nothing, the outermost wins."""
    merged = schema.keywords
    for key, new in _normal(layer).items():
        old: Any = merged.setdefault(key, new)
        if key == "type":
            _narrow_kinds(schema, {k or "null" for k in new})
        elif old is new:
            pass
        elif key == "properties":
            both = {n: {"allOf": [old[n], new[n]]} for n in old.keys() & new.keys()}
            merged[key] = old | new | both
        elif key == "required":
            merged[key] = old + new
        elif key == "enum":
            allowed = set(map(brief, new))
            merged[key] = [member for member in old if brief(member) in allowed]
        elif key in _LOWER_BOUNDS:
            merged[key] = max(old, new)
        elif key in _UPPER_BOUNDS:
            merged[key] = min(old, new)
        elif key in _SUBSCHEMAS and isinstance(old, dict) and isinstance(new, dict):
            merged[key] = {"allOf": [old, new]}
    schema.nullable |= layer.get("nullable") is True or None in merged.get("enum", ())


def _narrow_kinds(schema: Schema, kinds: set[str]) -> None:
    schema.nullable |= "null" in kinds
    kinds -= {"null"}
    if schema.kinds and kinds:
        numbers = {"integer", "number"} <= schema.kinds | kinds
        kinds = schema.kinds & kinds or ({"integer"} if numbers else set())
        if not kinds:
            raise Unsupported("its schema asks for two types at once")
    schema.kinds = kinds or schema.kinds


def _normal(layer: Raw) -> Raw:
    """The layer with one spelling for what the dialects say in several."""
    normal = dict(layer)
    if isinstance(normal.get("type"), str):
        normal["type"] = [normal["type"]]
    if isinstance(normal.get("required"), bool):
        del normal["required"]
    if "const" in normal:
        normal["enum"] = [normal.pop("const")]
    for key, bound in ("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum"):
        # OpenAPI 3.0 has a flag on the bound; 3.1 has a bound of its own.
        if isinstance(normal.get(key), bool) and normal.pop(key) and bound in normal:
            normal[key] = normal.pop(bound)
    return normal
