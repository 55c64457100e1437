"""One flat reading of a JSON Schema, whichever dialect and indirection it uses.

`$ref`, `allOf`, and a union of one schema with null all mean "this, and also that". A
schema is therefore a list of layers, and its keywords are those of the layers, merged.
"""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

from .document import Document, brief, name_in, shaped
from .model import Raw, Unsupported

# Two schemas are one `.tb` type if the same layers give them these.
_STRUCTURE = {"properties", "required", "additionalProperties", "patternProperties"}
_LOWER_BOUNDS = {"minimum", "exclusiveMinimum", "minLength", "minItems"}
_UPPER_BOUNDS = {"maximum", "exclusiveMaximum", "maxLength", "maxItems"}
_SUBSCHEMAS = {"items", "additionalProperties"}
_JOINS = {"allOf", "anyOf"}
_KINDS = {"string", "boolean", "integer", "number", "array", "object"}
_KIND_OF = {str: "string", bool: "boolean", int: "integer", float: "number"}
_MAX_LAYERS = 200


class _Layer(msgspec.Struct, rename="camel"):
    """The keywords that are read, so that a wrong one is refused in one place."""

    type: list[str] = []
    properties: dict[str, Any] = {}
    pattern_properties: dict[str, Any] = {}
    required: list[str] = []
    enum: list[Any] = []
    prefix_items: list[Any] = []
    all_of: list[Any] = []
    any_of: list[Any] = []
    one_of: list[Any] = []
    format: str = ""
    pattern: str = ""
    title: str = ""
    description: str = ""
    minimum: int | float = 0
    maximum: int | float = 0
    exclusive_minimum: int | float = 0
    exclusive_maximum: int | float = 0
    multiple_of: int | float = 0
    min_length: int | float = 0
    max_length: int | float = 0
    min_items: int | float = 0
    max_items: int | float = 0
    min_properties: int | float = 0
    max_properties: int | float = 0


class Contradiction(Unsupported):
    """No value can meet the schema."""


class Choice(NamedTuple):
    """An `anyOf` or a `oneOf`."""

    variants: list[Any]
    discriminator: object


@dataclass
class Schema:
    """`stated` are the JSON types that it names, besides null.

    `name` is the one that a reference gave it. `choices` are its unions, each by the id
    of its list, and `refinements` those of them that only add rules to its own fields.
    """

    layers: dict[int, Raw] = field(default_factory=dict)
    keywords: Raw = field(default_factory=dict)
    stated: set[str] = field(default_factory=set)
    nullable: bool = False
    choices: dict[int, Choice] = field(default_factory=dict)
    refinements: list[Choice] = field(default_factory=list)
    identity: frozenset[int] = frozenset()
    name: str = ""

    @property
    def description(self) -> str:
        return str(self.keywords.get("description", "")).strip()

    @property
    def properties(self) -> Raw:
        found: Raw = self.keywords.get("properties", {})
        return found

    @property
    def members(self) -> list[Any]:
        """Its enum, in its own type: YAML makes a number of an unquoted `1`."""
        listed = [each for each in self.keywords.get("enum", ()) if each is not None]
        if self.stated == {"string"}:
            return [each if isinstance(each, str) else brief(each) for each in listed]
        if self.stated and "string" not in self.stated:
            return [_unquoted(each) for each in listed if _unquoted(each) is not None]
        return listed

    @property
    def kinds(self) -> set[str]:
        """Its JSON types, which it may only imply. None means any."""
        kinds = self.stated or set(map(kind_of, self.members))
        if kinds:
            return kinds - ({"integer"} if "number" in kinds else set())
        if self.keywords.keys() & _STRUCTURE:
            return {"object"}
        return {"array"} if "items" in self.keywords else set()

    @property
    def substance(self) -> tuple[int, ...]:
        """Its layers, less those that only join others: merging makes those anew."""
        return tuple(at for at, layer in self.layers.items() if layer.keys() - _JOINS)

    @property
    def is_binary(self) -> bool:
        keywords = self.keywords
        raw = "contentMediaType" in keywords and "contentEncoding" not in keywords
        return raw or keywords.get("format") == "binary"


def _unquoted(member: object) -> object:
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(member) if isinstance(member, str) else member
    return None


def kind_of(value: object) -> str:
    return _KIND_OF.get(type(value), "array" if isinstance(value, list) else "object")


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
        if raw is False:
            raise Contradiction("its schema allows no value")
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

    def readable(self, raw: object) -> Schema:
        """For a look at a schema whose faults are reported where it is mapped."""
        try:
            return self[raw]
        except Unsupported:
            return Schema()

    def _flatten(self, raw: Raw) -> Schema:
        if dynamic := raw.keys() & {"$recursiveRef", "$dynamicRef"}:
            raise Unsupported(f"`{min(dynamic)}` is not followed")
        normal = _normal(raw)
        if "properties" in normal:
            normal["properties"] = self.document.resolve(normal["properties"])
        layer = shaped(normal, _Layer)
        if unknown := set(layer.type) - _KINDS - {"null"}:
            raise Unsupported(f"`{min(unknown)}` is not a JSON type")
        own = Schema(layers={id(raw): normal})
        own.identity = frozenset([id(raw)] if _STRUCTURE & normal.keys() else [])
        parts = [(self[part], "") for part in layer.all_of]
        if "$ref" in raw:
            target = self[self.document.target(raw["$ref"])]
            parts.insert(0, (target, name_in(raw["$ref"])))
        for union in normal.get("anyOf", ()), normal.get("oneOf", ()):
            variants = [variant for variant in union if not is_null(variant)]
            own.nullable |= len(variants) < len(union)
            if len(variants) == 1:
                parts.append((self[variants[0]], ""))
            elif variants:
                own.choices[id(union)] = Choice(variants, raw.get("discriminator"))
        schema = combined([own, *(part for part, _ in parts)])
        whole = schema.identity, schema.choices.keys()
        same = (
            n or p.name for p, n in parts if (p.identity, p.choices.keys()) == whole
        )
        schema.name = next(filter(None, same), "")
        return schema


def combined(parts: Iterable[Schema]) -> Schema:
    """The schema that asks all that the parts do."""
    schema = Schema()
    for part in parts:
        schema.layers |= part.layers
        schema.identity |= part.identity
        schema.nullable |= part.nullable
        schema.choices |= part.choices
        schema.refinements += part.refinements
    if len(schema.layers) > _MAX_LAYERS:
        raise Unsupported(f"its schema combines over {_MAX_LAYERS} others")
    for layer in schema.layers.values():
        _merge(schema, layer)
    return schema


def is_null(raw: object) -> bool:
    return isinstance(raw, dict) and (
        raw.get("type", "") in ("null", None, ["null"])
        or raw.get("enum", [raw.get("const", "")]) == [None]
    )


def _merge(schema: Schema, layer: Raw) -> None:
    """Narrow `schema` by one layer. Where that means nothing, the outermost wins."""
    merged = schema.keywords
    for key, new in layer.items():
        old: Any = merged.setdefault(key, new)
        if key == "type":
            _narrow_kinds(schema, set(new))
        elif old is new:
            pass
        elif key == "properties":
            both = {n: _both(old[n], new[n]) for n in old.keys() & new.keys()}
            merged[key] = old | new | both
        elif key == "required":
            merged[key] = old + new
        elif key == "enum":
            # With nothing in common, the author meant the later one as an override.
            allowed = set(map(brief, new))
            merged[key] = [each for each in old if brief(each) in allowed] or new
        elif key in _LOWER_BOUNDS:
            merged[key] = max(old, new)
        elif key in _UPPER_BOUNDS:
            merged[key] = min(old, new)
        elif key in _SUBSCHEMAS and isinstance(old, dict) and isinstance(new, dict):
            merged[key] = _both(old, new)
    schema.nullable |= layer.get("nullable") is True or None in merged.get("enum", ())


def _both(first: object, second: object) -> object:
    return first is not False and second is not False and {"allOf": [first, second]}


def _narrow_kinds(schema: Schema, kinds: set[str]) -> None:
    schema.nullable |= "null" in kinds
    kinds -= {"null"}
    if schema.stated and kinds:
        numbers = {"integer", "number"} <= schema.stated | kinds
        kinds = schema.stated & kinds or ({"integer"} if numbers else set())
        if not kinds:
            raise Contradiction("its schema asks for two types at once")
    schema.stated = kinds or schema.stated


def _normal(layer: Raw) -> Raw:
    """The layer with one spelling for what the dialects say in several."""
    normal = {k: v for k, v in layer.items() if v is not None or k in ("type", "const")}
    if normal.get("type") == "file":
        normal |= {"type": "string", "format": "binary"}
    if "type" in normal:
        kinds = normal["type"] if isinstance(normal["type"], list) else [normal["type"]]
        normal["type"] = ["null" if kind is None else kind for kind in kinds]
    if isinstance(normal.get("required"), bool):  # Many put a stray Boolean here.
        del normal["required"]
    if "const" in normal:
        normal["enum"] = [normal.pop("const")]
    if "x-nullable" in normal:
        normal.setdefault("nullable", normal["x-nullable"])
    if isinstance(normal.get("items"), list):
        normal["prefixItems"] = normal.pop("items")
        normal["items"] = normal.get("additionalItems", False)
    for key, bound in ("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum"):
        # OpenAPI 3.0 has a flag on the bound; 3.1 has a bound of its own.
        if isinstance(normal.get(key), bool) and normal.pop(key) and bound in normal:
            normal[key] = normal.pop(bound)
    return normal
