"""Passes over all of an import's drafts, once each has its fields or members."""

from collections import defaultdict
from collections.abc import Hashable

from msgspec.structs import replace

from tbc.check.graphs import tangles
from tbc.check.types import Named, Ref, Type, innermost

from . import names
from .model import Api, Draft, Enum, Record, Union, changed, held_by, optional

_LONGEST_JOINED = 60


def simplify(api: Api) -> None:
    for draft in api.drafts.values():
        if isinstance(draft, Record):
            draft.fields = [each for each in draft.fields if not each.is_spare]
    _merge_alike(api)
    _loosen_cycles(api)


def name_all(api: Api) -> None:
    """The last pass: it gives each type its name in place of its number."""
    _tag_unions(api)
    drafts = api.reached()
    taken = {*names.BUILT_IN_TYPES, *(tool.name for tool in api.tools)}
    symbols = names.Scope(taken)
    plain = {each.wanted for each in drafts if not each.suffix}
    renamed: dict[Type, Type] = {}

    def rename(type: Type) -> Type:
        return renamed.get(type, type)

    # An inline union is named after its members, so it waits for them.
    for draft in sorted(drafts, key=lambda d: isinstance(d, Union) and d.is_inline):
        wanted = draft.wanted + f" {draft.suffix}" * (draft.wanted in plain)
        if isinstance(draft, Union) and draft.is_inline:
            joined = " or ".join(str(changed(m, rename)) for m in draft.members)
            ready = all(
                each in renamed or each not in api.drafts
                for each in map(innermost, draft.members)
            )
            is_open_enum = draft.unlisted and len(draft.members) == 2
            if ready and (len(joined) <= _LONGEST_JOINED or is_open_enum):
                wanted = joined
        assert isinstance(draft.type, Named)
        if (name := names.type_name(wanted)) in taken:
            name += draft.suffix or "Data"
        ref = Ref("", symbols.claim(name))
        renamed[draft.type] = replace(draft.type, ref=ref)
    api.substitute(rename)
    for draft in drafts:
        draft.type = renamed[draft.type]
    api.drafts = {draft.type: draft for draft in drafts}


def _merge_alike(api: Api) -> None:
    """Keep the first of the drafts that want the same name and hold the same.

    Each MCP tool has its own copy of every schema, as has each direction, and `.tb`
    types are nominal. Without this, what one tool gives could never go to the next.
    """
    drafts = api.reached()
    # Start from "alike if named alike", and split groups until their parts agree.
    first = _firsts({d.type: (type(d), _is_inline(d) or d.wanted) for d in drafts})
    while True:
        finer = _firsts({d.type: (first[d.type], _outline(d, first)) for d in drafts})
        if finer == first:
            break
        first = finer
    for draft in drafts:
        kept = api.drafts[first[draft.type]]
        kept.suffix = kept.suffix and draft.suffix
    api.substitute(lambda type: first.get(type, type))
    lone = {
        each.type: each.members[0]
        for each in api.reached()
        if isinstance(each, Union) and len(each.members) == 1
    }
    api.substitute(lambda type: lone.get(type, type))


def _is_inline(draft: Draft) -> bool:
    return isinstance(draft, Union) and draft.is_inline


def _firsts(keys: dict[Type, Hashable]) -> dict[Type, Type]:
    found: dict[Hashable, Type] = {}
    return {type: found.setdefault(key, type) for type, key in keys.items()}


def _outline(draft: Record | Enum | Union, first: dict[Type, Type]) -> Hashable:
    held = tuple(changed(each, lambda t: first.get(t, t)) for each in held_by(draft))
    if not isinstance(draft, Record):
        return tuple(draft.members.items()) if isinstance(draft, Enum) else held
    return held, *(
        (
            f.wire,
            f.optional,
            f.role,
            f.constant,
            f.description,
            *f.constraints,
            f.decimals_are_numbers,
            repr(f.rules),
        )
        for f in draft.fields
    )


def _loosen_cycles(api: Api) -> None:
    """No value can hold itself, whatever a description says is `required`."""
    holds = {each.type: held_by(each) for each in api.reached()}
    holders: defaultdict[Type, list[Type]] = defaultdict(list)
    for holder, held in holds.items():
        for type in held:
            holders[type].append(holder)
    # Strike out each type that has a value, until only those without one are left.
    pending = list(holds)
    while pending:
        type = pending.pop()
        needs = any if isinstance(api.drafts[type], Union) else all
        if type in holds and needs(each not in holds for each in holds[type]):
            del holds[type]
            pending += holders[type]
    for tangle in map(set, tangles(holds)):
        for draft in map(api.drafts.__getitem__, tangle):
            for field in draft.fields if isinstance(draft, Record) else ():
                if field.type in tangle:
                    field.type, field.optional = optional(field.type), True
                    draft.notes.append(f"{field.name}: optional, as it holds itself")


def _tag_unions(api: Api) -> None:
    """Where one field tells a union's records apart, make it the union's `by`.

    That takes the field out of them, so none may be used in any other way.
    """
    drafts = api.reached()
    unions = [each for each in drafts if isinstance(each, Union)]
    keys = {union: _telling_key(api, union) for union in unions}
    holders: defaultdict[Type, list[Union]] = defaultdict(list)
    alone = {innermost(tool.gives) for tool in api.tools if tool.gives}
    for draft in drafts:
        for type in held_by(draft):
            if isinstance(draft, Union) and type in api.drafts:
                holders[type].append(draft)
            else:
                alone.add(innermost(type))
    while unions:
        union = unions.pop()
        records = [record.type for record in _records(api, union)]
        others = (
            [other for record in records for other in holders[record]]
            if keys[union]
            else []
        )
        if alone.intersection(records) or any(keys[o] != keys[union] for o in others):
            keys[union] = None
            unions += others
    for union, key in keys.items():
        union.key = key
        for record in _records(api, union) if key else ():
            next(each for each in record.fields if each.wire == key).role = "tag"


def _records(api: Api, union: Union) -> list[Record]:
    listed = (api.drafts.get(m) for m in union.members if m != union.unlisted)
    return [each for each in listed if isinstance(each, Record)]


def _telling_key(api: Api, union: Union) -> str | None:
    records = _records(api, union)
    constants = [record.constants() for record in records]
    for key in constants[0] if len(records) > 1 else ():
        tags = {each.get(key) for each in constants} - {None, "", "Unlisted"}
        taken = {f.name for r in records for f in r.fields if f.wire != key}
        if len(tags) == len(records) and key not in {*taken, "unlisted", ""}:
            return key
    return None
