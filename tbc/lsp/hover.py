"""What to say of a name: its type, or its declaration's interface and authority."""

import json
from collections.abc import Iterator

from tbc.check import program as p
from tbc.check.constraints import length_clause
from tbc.check.index import Occurrence
from tbc.lsp.snapshot import Snapshot


def summary(snapshot: Snapshot, name: Occurrence) -> tuple[str, str | None]:
    """A few lines in the language's own form, and the description if there is one."""
    written = snapshot.files[name.span.path].text_at(name.span)
    program = snapshot.around(name.span.path).program
    declaration = name.ref and program.declarations.get(name.ref)
    if name.kind == "declaration" and declaration:
        described = (
            declaration.description if isinstance(declaration, p.Signed) else None
        )
        return interface(declaration), described
    if name.kind == "member":
        return f"{name.type}.{written}", None
    if name.type:
        return f"{written} {'is' if name.kind == 'field' else 'as'} {name.type}", None
    return (f"module {written}" if name.kind == "module" else written), None


def interface(declaration: p.Declaration) -> str:
    head = f"{declaration.kind} {declaration.ref}"
    if isinstance(declaration, p.Constant):
        return f"{head} as {declaration.type}"
    return "\n    ".join([head, *_clauses(declaration)])


def _clauses(declaration: p.Declaration) -> Iterator[str]:
    if isinstance(declaration, p.Record):
        for field in declaration.fields:
            yield f"{field.name} is {field.type}{_rules(field)}"
    if isinstance(declaration, p.Union):
        yield from (str(member.type) for member in declaration.members)
    if isinstance(declaration, p.Enum):
        yield from declaration.members
    if isinstance(declaration, p.Trigger):
        yield f"runs strategy {declaration.runs}"
    if isinstance(declaration, p.Signed):
        for each in declaration.takes:
            yield f"takes {each.name} as {each.type}{_rules(each)}"
        if declaration.gives:
            yield f"gives {declaration.gives}"
    if isinstance(declaration, p.Tool):
        yield from (f"requires {label}" for label in declaration.requires)
        yield from (f"secrets {secret}" for secret in declaration.secrets)
        if declaration.read_only:
            yield "read_only"
    if isinstance(declaration, p.Tool | p.Skill):
        yield from _terms(declaration.terms)
    if isinstance(declaration, p.Skill | p.Strategy | p.Agent):
        for use in declaration.uses:
            yield f"uses {use.target.name}"
            yield from (f"    {line}" for line in _terms(use.terms))
    if isinstance(declaration, p.Tool | p.Skill | p.Agent):
        yield from (f"callable_by {c.kind} {c.ref}" for c in declaration.callable_by)


def _rules(field: p.Field) -> str:
    words = []
    if field.format:
        words.append(f'format "{field.format}"')
    if field.pattern is not None:
        words.append(f"pattern {json.dumps(field.pattern, ensure_ascii=False)}")
    if field.length:
        words.append(length_clause(*field.length))
    numbers = {"places": field.places, "min": field.min, "max": field.max}
    words += (f"{word} {n}" for word, n in numbers.items() if n is not None)
    words += ["hidden"] * field.hidden + ["default …"] * bool(field.default)
    return "".join(f" {each}" for each in words)


def _terms(terms: p.Terms) -> Iterator[str]:
    yield from (f"with {'.'.join(pin.path)} as …" for pin in terms.pins)
    yield from ("check …" for _ in terms.checks)
    yield from ("human.approve" + " when …" * bool(each.when) for each in terms.gates)
