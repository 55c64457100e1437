"""Random programs that move text about in every way that the language has."""

import itertools
import random

from tests.audit.programs import block, module, routine

SHARED = """\
type Note
    words is Text
    tag is Text
    card is Text hidden default ""

type Code
    digits is Text format "digits"

type Other
    words is Text

union Either
    Note
    Other

memory Shelf

tool Source
    gives Text

tool Load
    gives Note

tool Echo
    takes text as Text
    gives Text

tool Wash
    takes text as Text
    gives Text

tool Save
    takes text as Text
    requires memory_write
    uses memory Shelf write

tool Recall
    gives Text
    requires memory_read
    uses memory Shelf read

tool Send
    takes text as Text

tool Post
    takes note as Note

tool Report
    takes cause as Failure
    gives Text
"""
MEMORY = ["memory Shelf read", "memory Shelf write"]
PAIR = {"a": "Text", "n": "Note"}
TOOLS = {
    "Source": ({}, "Text"),
    "Load": ({}, "Note"),
    "Echo": ({"text": "Text"}, "Text"),
    "Wash": ({"text": "Text"}, "Text"),
    "Save": ({"text": "Text"}, None),
    "Recall": ({}, "Text"),
    "Send": ({"text": "Text"}, None),
    "Post": ({"note": "Note"}, None),
}


class Writer:
    """A scope maps each name to "Text" or "Note". A callee is (parameters, result)."""

    def __init__(self, seed):
        self.luck = random.Random(seed)
        self.pick = self.luck.choice
        self.names = (f"v{n}" for n in itertools.count())
        self.functions = {}
        self.callees = dict(TOOLS)
        self.editable = set()
        self.is_pure = False

    def chance(self, of):
        return self.luck.random() < of

    def program(self, name):
        parts = [self.function("F0", "Text"), self.function("F1", "Note")]
        parts += [self.skill("K0"), self.skill("K1")]
        parts += [self.agent("A0", "agent A1"), self.agent("A1")]
        self.used = {}
        scope = {"given": "Text"}
        body = [self.call(scope, self.pick(["Source", "Load"]))]
        body += self.statements(scope, 2, 3)
        body += [self.call(scope, "A1"), *self.statements(scope, 1, 2)]
        clauses = ["takes given as Text", *MEMORY]
        main = routine("strategy Main", " ".join(self.used), *body, clauses=clauses)
        return module(SHARED, *parts, main, name=name)

    def function(self, name, gives):
        self.is_pure, scope = True, dict(PAIR)
        body = [block('if a == ""', f"give {self.value(gives, scope)}")]
        body += [f"give {self.value(gives, scope, 3)}"]
        self.functions[gives], self.is_pure = name, False
        clauses = ["takes a as Text, n as Note", f"gives {gives}"]
        return routine(f"function {name}", "", *body, clauses=clauses)

    def skill(self, name):
        self.used, scope = {}, dict(PAIR)
        clauses = ["takes a as Text, n as Note", "gives Text", *MEMORY]
        clauses += self.terms(scope, editable=["a", "n.tag"])
        self.editable |= {name for each in clauses if "editable" in each}
        body = [*self.statements(scope, 1, 2), f"give {self.text(scope)}"]
        if self.chance(0.4):
            clauses.append(block("on failure business", "fallback Report"))
            self.used["Report"] = None
        self.callees[name] = PAIR, "Text"
        return routine(f"skill {name}", " ".join(self.used), *body, clauses=clauses)

    def agent(self, name, *callers):
        signature = self.pick([PAIR, {"text": "Text"}, {"note": "Note"}, None])
        lines = ['responsibility "r"', *MEMORY]
        lines += [f"callable_by {each}" for each in ("strategy Main", *callers)]
        scope = dict(signature or {})
        if signature:
            lines += [f"takes {p} as {type}" for p, type in scope.items()]
            lines += ["gives Text"]
            if self.chance(0.2):
                lines.append(f'check result == "" else {self.text(scope)}')
        for target in self.luck.sample(sorted(self.callees), self.pick([1, 2, 2])):
            parameters, pins, free = self.callees[target][0], [], []
            for each, type in parameters.items():
                path = each if type == "Text" else self.pick([each, f"{each}.tag"])
                if self.chance(0.5) and target not in self.editable:
                    value = self.value("Text" if "." in path else type, scope)
                    pins.append(f"with {path} as {value}")
                else:
                    free.append(each if type == "Text" else f"{each}.tag")
            both = scope.keys() & parameters.keys()
            readable = {k: v for k, v in (scope | parameters).items() if k not in both}
            terms = [*pins, *self.terms(readable, free)]
            lines.append(block(f"uses {target}", *terms).rstrip())
        self.callees[name] = signature or {}, signature and "Text"
        return block(f"agent {name}", *lines)

    def terms(self, scope, editable):
        terms = []
        if self.chance(0.25):
            terms.append(self.check(scope))
        if self.chance(0.25):
            lines = [f"with context as {self.text(scope)}"]
            if editable and self.chance(0.6):
                lines.append(f"editable {self.pick(editable)}")
            if self.chance(0.5):
                said = self.pick(['or_else(approval.comment, "")', '"no"'])
                lines.append(block("on rejected", f"fail {said}"))
            terms.append(block("human.approve", *lines))
        return terms

    def check(self, scope):
        return f'check label("luck") != "{self.pick("abc")}" else {self.text(scope)}'

    def statements(self, scope, depth, most):
        count = self.luck.randint(1, most)
        return [self.statement(scope, depth) for _ in range(count)]

    def call(self, scope, target):
        parameters, gives = self.callees[target]
        self.used[target] = None
        arguments = ", ".join(self.value(type, scope) for type in parameters.values())
        if not gives:
            return f"{target}({arguments})"
        scope[name := next(self.names)] = gives
        return f"bind {name} = {target}({arguments})"

    def statement(self, scope, depth):
        simple = ["call"] * 7 + ["bind", "check", "ask", "approve", "show", "break"]
        kind = self.pick(simple + ["for", "match", "parallel"] * bool(depth))
        name, text = next(self.names), self.text(scope)
        if kind == "call":
            call = self.call(scope, self.pick([*self.callees, "Send", "Post"]))
            if self.chance(0.1):
                self.used["Send"] = None
                call += f"\n    undo Send({text})"
            return call
        if kind == "check":
            return self.check(scope)
        if kind == "show":
            return block("show", f"with message as {text}")
        if kind == "break":
            broken = self.pick(
                ["record Code {{ digits as {} }}", "int({})", "date({})"]
            )
            risk = f"bind {name} = {broken.format(f'trim({text})')}"
            return block(f'if label("luck") == "{self.pick("abc")}"', risk)
        if kind == "for":
            notes = f"[{self.note(scope)}, {self.note(scope)}]"
            inner = self.statements({**scope, name: "Note"}, depth - 1, 2)
            return block(f"for {name} in {notes}", *inner)
        if kind == "match":
            other = f"record Other {{ words as {text} }}"
            either = f"{name}s as List of Either = [{self.note(scope)}, {other}]"
            inner = self.statements({**scope, f"{name}n": "Note"}, depth - 1, 2)
            self.used["Send"] = None
            cases = [
                block(f"case Note as {name}n", *inner),
                block(f"case Other as {name}o", f"Send({name}o.words)"),
            ]
            loop = block(f"for {name} in {name}s", block(f"match {name}", *cases))
            return f"bind {either}\n{loop}"
        scope[name] = "Text"
        if kind == "bind":
            return f"bind {name} = {text}"
        if kind == "ask":
            return block("ask", f"with prompt as {text}", f"into {name}")
        if kind == "approve":
            step = block("human.approve", f"with context as {text}", f"into {name}a")
            return f'{step}\nbind {name} = or_else({name}a.comment, "")'
        self.used["Echo"] = None
        lines = [f"each {name}x in [{text}]", f"with text as {name}x", f"into {name}s"]
        group = block("parallel Echo", *lines, "max_concurrency 1", "max_items 2")
        return f'{group}\nbind {name} = join({name}s, "")'

    def value(self, type, scope, depth=2):
        return self.text(scope, depth) if type == "Text" else self.note(scope, depth)

    def named(self, type, scope):
        return [name for name in scope if scope[name] == type]

    def text(self, scope, depth=2):
        fields = (
            f"{n}.{self.pick(['words', 'tag', 'card'])}"
            for n in self.named("Note", scope)
        )
        if not depth or self.chance(0.45):
            return self.pick(['"x"', *self.named("Text", scope), *fields])
        a, b = self.text(scope, depth - 1), self.text(scope, depth - 1)
        note, field = self.note(scope, depth - 1), self.pick(["words", "tag", "card"])
        forms = [
            f"({a} ++ {b})",
            f"({note}).{field}",
            f'join([each.{field} for each in [{note}]], "")',
            f'or_else({{"k": {a}}}["k"], "")',
            f'join(keys({{{a}: {b}}}), "")',
            f'join([each.{field} for each in values({{"k": {note}}})], "")',
            f"or_else(concat([{note}], [])[0], {note}).{field}",
            f"text(size([{a}]))",
        ]
        if function := self.functions.get("Text"):
            forms += [f"{function}({a}, {note})"] * 2
        if not self.is_pure:
            part = self.pick(["text", "result"])
            forms.append(f'join([each.{part} for each in completed(Echo)], "")')
        return self.pick(forms)

    def note(self, scope, depth=2):
        known = self.named("Note", scope)
        if known and (not depth or self.chance(0.5)):
            return self.pick(known)
        a, b = (self.text(scope, max(depth - 1, 0)) for _ in "ab")
        forms = [f"record Note {{ words as {a}, tag as {b} }}"]
        for note in known[-1:]:
            forms.append(f"copy {note} {{ {self.pick(['words', 'tag'])} as {a} }}")
            if function := self.functions.get("Note"):
                forms.append(f"{function}({a}, {note})")
        return self.pick(forms)
