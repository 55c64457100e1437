"""What a JSON Schema allows at one place in a value.

Text from a flag, a prompt or a form has no type of its own, and a stored request keeps
only a schema. So the schema decides how such text is read.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeAlias

from ..values import FILE, json_schema, json_text

Schema: TypeAlias = Mapping[str, Any]

_FILE_PARTS = json_schema(FILE)["properties"]
_DEEPEST_SKETCH = 3


def is_file(schema: Schema) -> bool:
    return bool(schema.get("properties") == _FILE_PARTS)


def is_text(schema: Schema) -> bool:
    """Text itself, and not a date, an amount or an enum's member."""
    return schema.get("type") == "string" and not schema.keys() & {"enum", "format"}


class Shape:
    def __init__(self, schemas: Iterable[Schema], shared: Schema) -> None:
        self._shared = shared
        self.choices = list(self._flattened(schemas))

    @classmethod
    def of(cls, schema: Schema) -> Shape:
        return cls([schema], schema.get("$defs", {}))

    def _flattened(self, schemas: Iterable[Schema]) -> Iterator[Schema]:
        for schema in schemas:
            if "$ref" in schema:
                name = schema["$ref"].rpartition("/")[2]
                yield from self._flattened([self._shared[name]])
            elif "anyOf" in schema:
                yield from self._flattened(schema["anyOf"])
            else:
                yield schema

    def allows(self, json_type: str) -> bool:
        """By name. Json, which allows anything, names no type."""
        kinds = (choice.get("type", []) for choice in self.choices)
        return any(json_type in ([k] if isinstance(k, str) else k) for k in kinds)

    @property
    def is_file(self) -> bool:
        return any(map(is_file, self.choices))

    @property
    def holds_files(self) -> bool:
        return any(map(_holds_files, [self.choices, self._shared]))

    @property
    def item(self) -> Shape:
        return Shape((c["items"] for c in self.choices if "items" in c), self._shared)

    @property
    def members(self) -> list[Shape]:
        return [Shape([choice], self._shared) for choice in self.choices]

    def at(self, path: Iterable[str]) -> Shape:
        shape = self
        for key in path:
            found = (
                choice.get("properties", {}).get(
                    key, choice.get("additionalProperties")
                )
                for choice in shape.choices
            )
            shape = Shape((s for s in found if isinstance(s, dict)), self._shared)
        return shape

    def tagged(self, data: Mapping[str, object]) -> Shape:
        """Without the members of a union that this object's tag rules out."""

        def fits(choice: Schema) -> bool:
            parts = choice.get("properties", {}).items()
            return all(
                data[k] in s["enum"] for k, s in parts if k in data and "enum" in s
            )

        return Shape(filter(fits, self.choices), self._shared)

    def sketch(self, depth: int = 0) -> str:
        """For a person who is to type such a value."""
        return " or ".join(member._sketch(depth) for member in self.members)

    def _sketch(self, depth: int) -> str:
        [choice] = self.choices
        if is_file(choice):
            return "a file's path"
        if "enum" in choice:
            return " or ".join(map(json_text, choice["enum"]))
        if depth < _DEEPEST_SKETCH and "items" in choice:
            return f"[{self.item.sketch(depth + 1)}, ...]"
        if depth < _DEEPEST_SKETCH and "properties" in choice:
            parts = (
                f'"{k}": {self.at([k]).sketch(depth + 1)}' for k in choice["properties"]
            )
            return f"{{{', '.join(parts)}}}"
        kind = choice.get("format", choice.get("type", "JSON"))
        return kind if isinstance(kind, str) else kind[-1]


def _holds_files(schema: object) -> bool:
    if isinstance(schema, dict):
        return is_file(schema) or any(map(_holds_files, schema.values()))
    return isinstance(schema, list) and any(map(_holds_files, schema))
