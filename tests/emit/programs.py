"""Random well-typed `.tb` modules, with awkward names, numbers and text.

A type is its spelling in the source, such as "List of Optional of Int".
"""

import json

PLAIN = ["Int", "Int", "Float", "Float", "Text", "Boolean", "Date", "Tier", "Item"]
NAMES = [
    *["a", "b", "n", "amount", "customer_reference_number", "the_items_of_this_order"],
    *["class", "class_", "self", "rt", "str", "int", "len", "sum", "tuple", "tb"],
    *["datetime", "module", "error", "loop", "optional", "replace", "_", "__x", "f0"],
]
INTS = [0, 1, 2, 3, 7, 100, -1, -7, 2**53 + 1, 10**200]
FLOATS = ["0.0", "0.1", "0.5", "2.0", "-2.5", "0.0000001", "1" + "0" * 200 + ".0"]
TEXTS = [
    *["", "a", "é", "日本", 'say "hi"', "it's", "{x}", "a\\b", "a\nb", "# no", ", "],
    *["2024-02-29", "2023-02-29", "a sentence that is long enough to fold the line"],
]
FIELDS = {
    "count": "Int",
    "stock": "Int",
    "price": "Float",
    "name": "Text",
    "tier": "Tier",
    "tags": "List of Text",
    "note": "Optional of Optional of Int",
}
PRELUDE = """\
enum Tier
    gold
    name

define Seven as Int = 7
define Half as Float = 0.5
define Best as Tier = Tier.gold

type Item
    count is Int
    stock is Int min 0 max 99 default 5
    price is Float default 1
    name is Text default "x"
    tier is Tier default Tier.name
    tags are List of Text length 0..2 default []
    note is Optional of Optional of Int default none(Optional of Int)
"""


def inner(of):
    return of.partition(" of ")[2]


class Writer:
    """Each body is written twice: as function `F0` and as skill `S0`."""

    def __init__(self, random):
        self.random = random
        self.pick = random.choice
        self.signatures = []

    def module(self, name, count):
        text = f"module {name}\n\n{PRELUDE}"
        for index in range(count):
            names = self.random.sample(NAMES, self.pick([1, 2, 4]))
            scope = {each: self.type() for each in names}
            gives = self.type()
            lines = [f"takes {each} as {of}" for each, of in scope.items()]
            lines += [f"gives {gives}", "do", *indented(self.block(scope, gives, 2))]
            body = "\n".join(indented(lines))
            text += f"\nfunction F{index}\n{body}\n\nskill S{index}\n{body}\n"
            self.signatures.append((scope, gives))
        return text

    def type(self):
        wrappers = self.random.choices(
            ["List of ", "List of ", "Optional of "], k=self.pick([0, 0, 0, 1, 1, 2])
        )
        return "".join(wrappers) + self.pick(PLAIN)

    def block(self, scope, gives, depth, must_give=True):
        scope, lines = dict(scope), []
        for _ in range(self.pick([0, 1, 2, 3] if must_give else [1, 2])):
            lines += self.statement(scope, gives, depth)
        if not must_give:
            return lines
        if depth and self.random.random() < 0.3:
            return lines + self.match(scope, gives, depth)
        return [*lines, f"give {self.given(gives, scope)}"]

    def match(self, scope, gives, depth):
        lines = [f"match {self.value('Tier', scope, 1)}"]
        for member in ("gold", "name"):
            case = indented(self.block(scope, gives, depth - 1))
            lines += indented([f"case Tier.{member}", *case])
        return lines

    def statement(self, scope, gives, depth):
        name, of = self.pick([n for n in NAMES if n not in scope]), self.type()

        def body(**more):
            ends = self.random.random() < 0.6
            return indented(self.block(scope | more, gives, depth - 1, ends))

        kinds = ["if", "present", "for", "while"] if depth else []
        match self.pick(["bind", "bind", "call", *kinds]):
            case "if":
                lines = [f"if {self.value('Boolean', scope)}", *body()]
                lines += [f"else if {self.value('Boolean', scope)}", *body()]
                otherwise = self.block(scope, gives, 0, must_give=False)
                return [*lines, "else", *indented(otherwise)]
            case "present":
                subject = self.value(f"Optional of {of}", scope)
                return [f"if present ({subject}) as {name}", *body(**{name: of})]
            case "for":
                source = self.value(f"List of {of}", scope)
                return [f"for {name} in {source}", *body(**{name: of})]
            case "while":
                return [f"while {self.value('Int', scope, 1)} > 50", *body()]
            case "call" if self.signatures:
                index = self.random.randrange(len(self.signatures))
                takes, of = self.signatures[index]
                given = [
                    f"with {p} as {self.given(t, scope)}" for p, t in takes.items()
                ]
                lines = [f"F{index}", *indented([*given, f"into {name}"])]
            case _:
                lines = [f"bind {name} as {of} = {self.given(of, scope)}"]
        scope[name] = of
        return lines

    def given(self, of, scope, depth=3):
        """A value for a place of known type, where `[]` and widening are allowed."""
        chance = self.random.random()
        if of.startswith("List") and chance < 0.1:
            return "[]"
        narrower = of.replace("Float", "Int") if chance > 0.8 else of
        return self.value(narrower, scope, depth)

    def value(self, of, scope, depth=3):
        paths = [name for name, type_ in scope.items() if type_ == of]
        for item in [name for name, type_ in scope.items() if type_ == "Item"]:
            paths += [f"{item}.{f}" for f, type_ in FIELDS.items() if type_ == of]
        if paths and self.random.random() < (0.4 if depth > 0 else 0.9):
            return self.pick(paths)

        def sub(type_, **more):
            return self.value(type_, scope | more, depth - 1)

        if of.startswith("Optional"):
            return self.pick([f"none({inner(of)})", f"some({sub(inner(of))})"])
        if of.startswith("List"):
            return self.list(inner(of), sub, depth)
        if depth <= 0 or self.random.random() < 0.15:
            return self.literal(of)
        return self.pick(self.forms(of, sub))()

    def list(self, item, sub, depth):
        forms = ["each", "each", "concat", "sort"] if depth > 0 else []
        match self.pick(["literal", *forms]):
            case "each":
                name, of = self.pick(NAMES), self.type()
                test = self.pick(["", f" if {sub('Boolean', **{name: of})}"])
                source = sub(f"List of {of}")
                return f"[{sub(item, **{name: of})} for {name} in {source}{test}]"
            case "concat":
                whole = f"List of {item}"
                return f"concat({sub(whole)}, {self.pick(['[]', sub(whole)])})"
            case "sort" if item in ("Int", "Float", "Text", "Date"):
                return f"sort({sub(f'List of {item}')})"
        return f"[{', '.join(sub(item) for _ in range(self.pick([1, 2, 3])))}]"

    def literal(self, of):
        match of:
            case "Int":
                return self.pick([*map(str, INTS), "Seven"])
            case "Float":
                return self.pick([*FLOATS, "Half"])
            case "Text":
                return json.dumps(self.pick(TEXTS))
            case "Boolean":
                return self.pick(["true", "false"])
            case "Date":
                return self.pick(['date("2024-02-29")', 'date("0999-12-31")'])
            case "Tier":
                return self.pick(["Tier.gold", "Tier.name", "Best"])
        return f"record Item {{ count as {self.pick(INTS)} }}"

    def forms(self, of, sub):
        pick = self.pick

        def number():
            return sub(pick(["Int", "Float"]))

        def divisor(type_):
            text = pick([sub(type_), "2", "100"])
            return "3" if text.strip("(-0.)") == "" else text

        def same(operators, types):
            type_ = pick(types)
            return f"({sub(type_)} {pick(operators)} {sub(type_)})"

        def text():
            return f"text({sub(pick(PLAIN[:-1]))})"

        def piece():
            plain = json.dumps(pick(TEXTS))[1:-1].replace("{", "{{").replace("}", "}}")
            return pick([plain, f"{{{text()}}}", f"{{{sub('Text')}}}"])

        def field():
            name = pick(list(FIELDS)[1:])
            return f"{name} as {sub(FIELDS[name])}"

        comparable = [*PLAIN, "List of Int", "List of List of Text"]
        return {
            "Int": [
                lambda: same(["+", "-", "*", "*"], ["Int"]),
                lambda: f"({sub('Int')} {pick(['//', '%'])} {divisor('Int')})",
                lambda: f"(-{sub('Int')})",
                lambda: f"sum({sub('List of Int')})",
                lambda: f"size({sub(pick(['Text', f'List of {self.type()}']))})",
            ],
            "Float": [
                lambda: f"({sub('Float')} {pick('+-*')} {number()})",
                lambda: f"({number()} {pick('+-*')} {sub('Float')})",
                lambda: f"({number()} / {divisor(pick(['Int', 'Float']))})",
                lambda: f"(-{sub('Float')})",
                lambda: f"sum({sub('List of Float')})",
            ],
            "Text": [
                lambda: same(["++"], ["Text"]),
                text,
                lambda: f'f"{piece()}{piece()}{piece()}"',
                lambda: f"join({sub('List of Text')}, {sub('Text')})",
            ],
            "Boolean": [
                lambda: same(["and", "or"], ["Boolean"]),
                lambda: same(["==", "!="], comparable),
                lambda: same(["<", ">="], ["Date"]),
                lambda: f"({number()} {pick(['<', '<=', '>', '=='])} {number()})",
                lambda: f"({sub('Int')} % 2 == 0)",
                lambda: f"(not {sub('Boolean')})",
            ],
            "Date": [
                lambda: f'date({pick([json.dumps(TEXTS[-3]), sub("Text")])} ++ "")'
            ],
            "Tier": [lambda: f"({sub('Item')}).tier"],
            "Item": [
                lambda: f"record Item {{ count as {sub('Int')}, {field()} }}",
                lambda: f"copy ({sub('Item')}) {{ {field()} }}",
            ],
        }[of]

    def data(self, of):
        """A random value of the type, as JSON-shaped data."""
        if of.startswith("List"):
            return [self.data(inner(of)) for _ in range(self.pick([0, 1, 3]))]
        if of.startswith("Optional"):
            value = self.data(inner(of))
            is_nested = inner(of).startswith("Optional")
            return self.pick([None, *[{"value": value} if is_nested else value] * 2])
        if of == "Item":
            fields = {name: self.data(type_) for name, type_ in FIELDS.items()}
            return fields | {"stock": 9, "tags": fields["tags"][:2]}
        return self.pick(
            {
                "Int": INTS,
                "Float": [float(each) for each in FLOATS],
                "Text": TEXTS,
                "Boolean": [True, False],
                "Date": ["2024-02-29", "2031-01-01"],
                "Tier": ["gold", "name"],
            }[of]
        )


def indented(lines):
    return [f"    {line}" for line in lines]
