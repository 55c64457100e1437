"""What to say of a name: its type, or its declaration's interface and authority."""

from collections.abc import Iterator

from tbc.check import program as p
from tbc.check.index import Occurrence
from tbc.lsp.snapshot import Snapshot


def summary(snapshot: Snapshot, name: Occurrence) -> tuple[str, str | None]:
    """A few lines in the language's own form, and the description if there is one."""
    written = snapshot.files[name.span.path].text_at(name.span)
    declaration = name.ref and snapshot.resolved.program.declarations.get(name.ref)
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
        yield from (f"{field.name} is {field.type}" for field in declaration.fields)
    if isinstance(declaration, p.Enum):
        yield from declaration.members
    if isinstance(declaration, p.Trigger):
        yield f"runs strategy {declaration.runs}"
    if isinstance(declaration, p.Signed):
        yield from (
            f"takes {each.name} as {each.type}" for each in declaration.parameters
        )
        if declaration.gives:
            yield f"gives {declaration.gives}"
    if isinstance(declaration, p.Tool):
        yield from (f"requires {label}" for label in declaration.requires)
        yield from (f"secrets {secret}" for secret in declaration.secrets)
        if declaration.approval:
            yield "human.approve"
    if isinstance(declaration, p.Skill | p.Strategy | p.Agent):
        yield from (f"uses {use.target.name}" for use in declaration.uses)
    if isinstance(declaration, p.Agent):
        yield from (f"callable_by {c.kind} {c.ref}" for c in declaration.callable_by)
