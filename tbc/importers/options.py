"""A schema's unions, multiplied out into the plain schemas that a value may meet."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from msgspec import Struct

from .document import Document, is_reference, name_in, shaped
from .model import Raw, Unsupported
from .schema import Choice, Contradiction, Schema, Schemas, combined, is_null, kind_of

_MAX_TRIED = 2000


class _Discriminator(Struct, rename="camel"):
    property_name: str
    mapping: dict[str, str] = {}


class Options(Schemas):
    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._made: dict[object, Raw] = {}
        self._options: dict[int, tuple[object, list[Schema]]] = {}
        self._tried = 0

    def of(self, raw: object) -> list[Schema]:
        """Each has one JSON type, or none if it allows any, and no union."""
        if id(raw) not in self._options:
            self._tried = 0
            found = [
                part
                for option in self._expand(self[raw], frozenset())
                for part in _by_kind(option)
            ]
            if not found:
                raise Contradiction("none of its alternatives can be met")
            self._options[id(raw)] = raw, found
        return self._options[id(raw)][1]

    def any_of(self, variants: list[object]) -> object:
        """Their union, and the same one each time, as a type is known by its id."""
        distinct = {id(variant): variant for variant in variants}
        if len(distinct) == 1:
            return variants[0]
        return self._made.setdefault(tuple(distinct), {"anyOf": [*distinct.values()]})

    def _expand(self, schema: Schema, made: frozenset[int]) -> Iterator[Schema]:
        """`made` are the choices that are behind it."""
        choices = schema.choices or self._heirs(schema)
        key = next((key for key in choices if key not in made), None)
        if key is None:
            yield schema
            return
        choice, made = choices[key], made | {key}
        variants = [self[variant] for variant in choice.variants]
        # A variant that extends its own union: the choice has been made.
        if schema.choices and any(
            v.identity and v.identity <= schema.identity and key in v.choices
            for v in variants
        ):
            yield from self._expand(schema, made)
            return
        if all(self._only_refines(variant, schema) for variant in variants):
            refined = replace(schema, refinements=[*schema.refinements, choice])
            yield from self._expand(refined, made)
            return
        for raw, variant in zip(choice.variants, variants, strict=True):
            self._tried += 1
            if self._tried > _MAX_TRIED:
                raise Unsupported(f"it has over {_MAX_TRIED:,} alternatives")
            if is_null(variant.keywords):
                yield Schema(nullable=True, stated={"null"})
                continue
            with suppress(Contradiction):
                tag = self._tag(choice, raw, variant)
                option = combined([variant, schema, *tag])
                # The union's own title would be the same on all of them.
                option.keywords["title"] = variant.keywords.get("title", "")
                option.name = variant.name
                yield from self._expand(option, made)

    def _only_refines(self, variant: Schema, whole: Schema) -> bool:
        inner = [self.readable(each) for each in variant.properties.values()]
        return (
            bool(whole.properties)
            and variant.kinds <= {"object"}
            and not (variant.choices or variant.name)
            and variant.properties.keys() <= whole.properties.keys()
            and not any(
                s.choices or s.properties or "items" in s.keywords for s in inner
            )
        )

    def _tag(self, choice: Choice, raw: object, variant: Schema) -> list[Schema]:
        """What a discriminator asks of a variant, unless that says so itself."""
        if not choice.discriminator or variant.kinds != {"object"}:
            return []
        rule = self._discriminator(choice.discriminator)
        key = rule.property_name
        own = self.readable(variant.properties.get(key, True))
        mapped = {
            tag: self.readable(self._mapped(target)).identity
            for tag, target in rule.mapping.items()
        }
        tags = [tag for tag, identity in mapped.items() if identity == variant.identity]
        # A mapping that names none of the variants was copied from another union.
        applies = not mapped or any(
            self[each].identity in mapped.values() for each in choice.variants
        )
        if applies and not tags and isinstance(raw, dict) and "$ref" in raw:
            tags = [variant.keywords.get("x-discriminator-value", name_in(raw["$ref"]))]
        # An inherited enum lists every variant's tag, and is narrowed to this one's.
        narrower = len(own.members) > len(tags) and all(t in own.members for t in tags)
        if not any(tags) or (own.members and not narrower) or own.kinds - {"string"}:
            return []
        asked = {"properties": {key: {"enum": tags}}, "required": [key]}
        return [self[self._made.setdefault((key, *map(str, tags)), asked)]]

    def _heirs(self, schema: Schema) -> dict[int, Choice]:
        """A discriminator with no union makes one of the schemas that extend it."""
        if "discriminator" not in schema.keywords:
            return {}
        at, layer = next(p for p in schema.layers.items() if "discriminator" in p[1])
        if self._known[at][1].identity != schema.identity:
            return {}
        mapping = self._discriminator(layer["discriminator"]).mapping
        variants = [self._mapped(target) for target in dict.fromkeys(mapping.values())]
        variants = variants or self._extending[at]
        return (
            {at: Choice(variants, layer["discriminator"])} if len(variants) > 1 else {}
        )

    @cached_property
    def _extending(self) -> defaultdict[int, list[Raw]]:
        """For each layer, the named schemas that have it."""
        found: defaultdict[int, list[Raw]] = defaultdict(list)
        with suppress(Unsupported):
            for name in shaped(self.document.resolve({"$ref": self._home}), Raw):
                raw = self._mapped(name)
                for layer in self.readable(raw).layers:
                    found[layer].append(raw)
        return found

    @cached_property
    def _home(self) -> str:
        match self.document.root:
            case {"definitions": _}:
                return "#/definitions"
            case {"$defs": _}:
                return "#/$defs"
        return "#/components/schemas"

    def _mapped(self, target: str) -> Raw:
        ref = target if is_reference(target) else f"{self._home}/{target}"
        return self._made.setdefault(ref, {"$ref": ref})

    def _discriminator(self, raw: object) -> _Discriminator:
        # Swagger 2.0 gives only the property's name.
        return (
            _Discriminator(raw) if isinstance(raw, str) else shaped(raw, _Discriminator)
        )


def _by_kind(schema: Schema) -> Iterator[Schema]:
    if len(schema.kinds) <= 1:
        yield schema
        return
    for kind in sorted(schema.kinds):
        wanted = {"integer", "number"} if kind == "number" else {kind}
        members = [each for each in schema.members if kind_of(each) in wanted]
        if members or not schema.members:
            keywords = schema.keywords | ({"enum": members} if members else {})
            yield replace(schema, stated={kind}, keywords=keywords)
