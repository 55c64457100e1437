"""An `Api` -> `shapes.json`, from which its handlers translate values both ways.

`templates/importers/support/_shapes.py` says what its parts mean.
"""

import json

from tbc.check import program as checked
from tbc.check.types import Ref

from .model import Api, Enum, Field, Raw, Record, Union


def table(api: Api, program: checked.Program, module: str) -> str:
    """One line for each field or member, so that a new import's changes are plain."""
    entries = []
    for draft in api.reached():
        name = str(draft.type)
        if isinstance(draft, Record):
            fields = ",".join(f"\n  {json.dumps(_field(f))}" for f in draft.fields)
            shape = f'{{"is": "Record", "fields": [{fields}]}}'
        elif isinstance(draft, Enum):
            shape = json.dumps({"is": "Enum", "members": _members(draft)})
        else:
            shape = json.dumps(_union(draft, program[Ref(module, name)]))
        entries.append(f'"{name}": {shape}')
    return "{\n" + ",\n".join(entries) + "\n}\n"


def _field(field: Field) -> Raw:
    entry: Raw = {"name": field.name, "wire": field.wire, "type": str(field.type)}
    if field.role == "tag":
        entry["type"] = "Text"
    usual = Field("", "")
    for key in "optional", "role", "constant", "rules", "decimals_are_numbers":
        if getattr(field, key) != getattr(usual, key):
            entry[key] = getattr(field, key)
    return entry


def _members(enum: Enum) -> dict[str, str | int]:
    return {
        wire if isinstance(wire, str) else name: wire
        for name, wire in enum.members.items()
    }


def _union(draft: Union, union: checked.Declaration) -> Raw:
    assert isinstance(union, checked.Union)
    entry: Raw = {"is": "Union", "members": list(map(str, draft.members))}
    if union.key is not None:
        tags = {str(m.type): m.tag for m in union.members if m.tag is not None}
        entry |= {"key": union.key, "tags": tags}
    return entry | ({"unlisted": str(draft.unlisted)} if draft.unlisted else {})
