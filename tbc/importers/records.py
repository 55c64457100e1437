"""Passes over all of an import's records, once each has its fields."""

from collections.abc import Hashable

from tbc.check.graphs import tangles

from .model import Api, ListOf, MapOf, OptionalOf, Record, Type


def settle(api: Api) -> None:
    _merge_alike(api)
    _loosen_cycles(api.records())


def _loosen_cycles(records: list[Record]) -> None:
    """No value can hold itself, whatever a description says is `required`."""
    holds = {
        record: [each.type for each in record.fields if isinstance(each.type, Record)]
        for record in records
    }
    for tangle in map(set, tangles(holds)):
        for record in tangle:
            for field in record.fields:
                if field.type in tangle:
                    field.type, field.optional = OptionalOf(field.type), True
                    record.notes.append(f"{field.name}: optional, as it holds itself")


def _merge_alike(api: Api) -> None:
    """Keep the first of the records that had the same name and have the same fields.

    Each MCP tool has its own copy of every schema, and `.tb` types are nominal. Without
    this, the `Order` that one tool gives could not be passed to the next.
    """
    records = api.records()
    # Start from "alike if named alike", and split groups until their fields agree.
    first = _firsts({record: record.schema_name for record in records})
    while True:
        finer = _firsts({r: (first[r], _outline(r, first)) for r in records})
        if finer == first:
            break
        first = finer
    for record in records:
        for field in record.fields:
            field.type = _merged(field.type, first)
    for tool in api.tools:
        tool.arguments = tool.arguments and first[tool.arguments]
        tool.gives = tool.gives and _merged(tool.gives, first)


def _firsts(keys: dict[Record, Hashable]) -> dict[Record, Record]:
    found: dict[Hashable, Record] = {}
    return {record: found.setdefault(key, record) for record, key in keys.items()}


def _outline(record: Record, first: dict[Record, Record]) -> Hashable:
    return tuple(
        (each.wire, _merged(each.type, first), each.optional, *each.constraints)
        for each in record.fields
    )


def _merged(type: Type, first: dict[Record, Record]) -> Type:
    match type:
        case ListOf(item):
            return ListOf(_merged(item, first))
        case OptionalOf(item):
            return OptionalOf(_merged(item, first))
        case MapOf(entry):
            return MapOf(first[entry])
        case Record():
            return first[type]
    return type
