"""What can come next at a cursor."""

import re
from collections.abc import Iterable, Iterator, Mapping
from string import ascii_letters, digits
from typing import NamedTuple, get_args

from tbc.check import program as p
from tbc.check.budgets import RUN_LIMITS
from tbc.check.built_ins import BUILT_INS
from tbc.check.constraints import APPLIES_TO
from tbc.check.headers import ALLOWED_CLAUSES, GRANTS
from tbc.check.humans import ASK, GATE
from tbc.check.scope import BUILT_IN_TYPES, CONTAINERS
from tbc.check.terms import UNDER_A_GATE, UNDER_USES
from tbc.check.triggers import TRIGGER_CLAUSES, TRIGGER_LIMITS
from tbc.check.types import RecordType, Type
from tbc.lsp.hover import interface
from tbc.lsp.surroundings import Surroundings, first_word
from tbc.syntax.tokens import DECLARATION_WORDS

_CALLABLE = tuple(ALLOWED_CLAUSES)
_TYPES = ("type", "enum", "union")
_TOP = ("module", "import", "limits run", "never", *DECLARATION_WORDS)
_STATEMENTS = ("bind", "give", "check", "fail", "if", "else", "match", "for", "while")
_EFFECTS = ("parallel", "show", "ask", "human.approve", "human.review", "stop")
_STEP_CLAUSES = {
    "parallel": ("each", "with", "max_concurrency", "max_items", "into"),
    "human": ("with", "into", "on rejected", "on expired"),
    "show": ("with",),
    "ask": ("with", "gives", "into"),
    "match": ("case", "else"),
    "check": ("else",),
    "bind": ("undo",),
    "give": ("undo",),
    "uses": UNDER_USES,
}
_STEP_ARGUMENTS = {"human": GATE.slots, "show": ("message",), "ask": ASK.slots}
_WORD = f"_{ascii_letters}{digits}"
_VALUE_WORDS = ("true", "false", "not", "none", "record", "copy")
_BEFORE_A_TYPE = re.compile(
    r"(.* )?(gives|of|is|are)|(takes .*|bind \w+|define \w+) as|.*\bnone\("
)
_BEFORE_A_CONSTRAINT = re.compile(
    r"(takes (.*, )?\w+ as|\w+ (is|are)) (\w+ of )*[A-Z]\w*(?!.*(,| default| of$)).*"
)
_IN_TEXT_OR_COMMENT = re.compile(r'([^"#]|"([^"\\]|\\.)*")*(#.*|(?<!f)"([^"\\]|\\.)*)')


class Suggestion(NamedTuple):
    text: str
    kind: str  # "keyword", "local", "field", "member", "module" or a declaration's
    detail: str | None = None


def suggestions(at: Surroundings) -> Iterable[Suggestion]:
    if _IN_TEXT_OR_COMMENT.fullmatch(at.before):
        return ()
    # The editor narrows the list by the word that is being typed.
    lead = " ".join(at.before.rstrip(_WORD).split())
    if not at.openers and not lead.startswith("define"):
        return _top_level(at, lead)
    if not lead:
        return _line_openers(at)
    if lead.endswith("."):
        return _after_dot(at, re.split(r"[^\w.]", lead)[-1].split(".")[:-1])
    if _BEFORE_A_TYPE.fullmatch(lead):
        return _types(at)
    if len(at.openers) == 1 and _BEFORE_A_CONSTRAINT.fullmatch(lead):
        return _words((*APPLIES_TO, "default"))
    return _after_keyword(at, lead) or _values(at, lead)


def _words(words: Iterable[str], kind: str = "keyword") -> list[Suggestion]:
    return [Suggestion(word, kind) for word in words]


def _typed(names: Mapping[str, object], kind: str) -> list[Suggestion]:
    return [Suggestion(name, kind, str(type)) for name, type in names.items()]


def _offered(declarations: Iterable[p.Declaration]) -> list[Suggestion]:
    return [
        Suggestion(each.ref.name, each.kind, interface(each)) for each in declarations
    ]


def _declared(at: Surroundings, *kinds: str) -> list[Suggestion]:
    return _offered(each for each in at.declarations.values() if each.kind in kinds)


def _types(at: Surroundings) -> list[Suggestion]:
    built_in = (*BUILT_IN_TYPES, *(f"{name} of" for name in CONTAINERS))
    return [*_declared(at, *_TYPES), *_words(built_in, "type")]


def _top_level(at: Surroundings, lead: str) -> Iterable[Suggestion]:
    def exported(kind: str) -> Iterator[p.Declaration]:
        kinds = _TYPES if kind == "type" else (kind,)
        everything = at.snapshot.whole.program.declarations.values()
        return (each for each in everything if each.kind in kinds)

    match lead.split():
        case []:
            return _words(_TOP)
        case ["import"]:
            return _words(
                w for w in DECLARATION_WORDS if w not in ("enum", "union", "trigger")
            )
        case ["import", kind]:
            return [
                Suggestion(f"{d.ref.name} from {d.ref.module}", d.kind, interface(d))
                for d in exported(kind)
                if d.ref.name not in at.declarations
            ]
        case ["import", kind, name, "from", *typed]:
            prefix = "".join(typed)
            homes = (d.ref.module for d in exported(kind) if d.ref.name == name)
            rest = (m.removeprefix(prefix) for m in homes if m.startswith(prefix))
            return _words(rest, "module")
        case ["never", *_, path] if path.endswith("."):
            return _after_dot(at, path.split(".")[:-1])
        case ["never"]:
            return [*_declared(at, *_TYPES, *_CALLABLE[1:]), *_words(["model"])]
        case ["never", _]:
            return _words(["reaches"])
        case ["never", _, "reaches"]:
            return [*_declared(at, "tool", "agent"), *_words(("model", *GRANTS))]
    return ()


def _step(at: Surroundings) -> str:
    return first_word(at.openers[0]).partition(".")[0]


def _line_openers(at: Surroundings) -> Iterable[Suggestion]:
    opener, step, kind = at.openers[0], _step(at), first_word(at.openers[-1])
    if len(at.openers) == 1:
        clauses = {**ALLOWED_CLAUSES, "trigger": TRIGGER_CLAUSES, "limits": RUN_LIMITS}
        clauses["never"] = ("except through",)
        return _types(at) if kind == "union" else _words(clauses.get(kind, ()))
    if "do" not in at.openers and opener.startswith(("human", "on rej", "on exp")):
        return _words(UNDER_A_GATE if step == "human" else ["fail"])
    if step == "limits":
        return _words(TRIGGER_LIMITS)
    if opener.startswith("on failure"):
        return _words(("fallback", "stop"))
    if step in _STEP_CLAUSES or step[:1].isupper():
        under_a_call = ("undo",) if "(" in opener else ("with", "into", "undo")
        return _words(_STEP_CLAUSES.get(step, under_a_call))
    if kind == "function":
        return [*_declared(at, "function"), *_words(_STATEMENTS)]
    return [*_declared(at, *_CALLABLE), *_words((*_STATEMENTS, *_EFFECTS))]


def _after_dot(at: Surroundings, path: list[str]) -> Iterable[Suggestion]:
    if path == ["human"] and "human" not in at.locals:
        return _words(("approve", "review"))
    named = at.declarations.get(path[0])
    if isinstance(named, p.Enum):
        return _words(named.members, "member")
    if isinstance(named, p.Signed):
        fields = _parameters(named)
    elif isinstance(named, p.Record):
        fields = at.fields_of(RecordType(named.ref))
    else:
        fields = at.fields_of(at.locals.get(path[0]))
    for name in path[1:]:
        fields = at.fields_of(fields.get(name))
    return _typed(fields, "field")


def _parameters(callee: p.Signed) -> dict[str, Type]:
    return {each.name: each.type for each in callee.parameters}


def _after_keyword(at: Surroundings, lead: str) -> list[Suggestion]:
    match lead.split():
        case ["uses" | "fallback" | "parallel"]:
            return _declared(at, *_CALLABLE)
        case ["uses", *_, last] if last.endswith(","):
            return _declared(at, *_CALLABLE)
        case ["undo"]:
            return _declared(at, "tool")
        case ["except", "through", *_]:
            return _declared(at, "function", "tool", "skill")
        case [*_, last] if last.endswith(("calls(", "completed(")):
            return _declared(at, "tool", "skill", "strategy")
        case ["uses", "memory"] | ["memory"]:
            return _declared(at, "memory")
        case ["uses", "memory", _] | ["memory", _]:
            return _words(get_args(p.Access))
        case ["callable_by"]:
            is_agent = first_word(at.openers[-1]) == "agent"
            return _words(("strategy", "agent") if is_agent else get_args(p.CallerKind))
        case ["runs"]:
            return _words(("strategy",))
        case ["callable_by" | "runs", kind]:
            return _declared(at, kind)
        case ["requires", *_]:
            return _words(GRANTS)
        case ["on", "failure"]:
            return _words(get_args(p.Family))
        case ["case"]:
            return _declared(at, "enum", "type")
        case [*_, "record"]:
            return _declared(at, "type")
        case ["with"]:
            target = at.declarations.get(at.openers[0].split("#")[0].split()[-1])
            if isinstance(target, p.Signed) and _step(at) != "human":
                return _typed(_parameters(target), "field")
            return _words(_STEP_ARGUMENTS.get(_step(at), ()), "field")
    return []


def _values(at: Surroundings, lead: str) -> Iterable[Suggestion]:
    literal = re.search(r"\brecord (\w+) ?\{([^{}]*,)?$", lead)
    if literal and (record := at.declarations.get(literal[1])):
        return _typed(at.fields_of(RecordType(record.ref)), "field")
    if lead in ("into", "bind", "for", "each", "takes"):  # a new name comes here
        return ()
    is_whole = (
        re.fullmatch(r"give|bind .*=", lead)
        and first_word(at.openers[-1]) != "function"
    )
    return [
        *_typed(at.locals, "local"),
        *_declared(at, "define", "enum", *(_CALLABLE if is_whole else ["function"])),
        *_words(BUILT_INS, "function"),
        *_words(_VALUE_WORDS),
    ]
