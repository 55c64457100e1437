"""Random well-typed `.tb` modules, with awkward names, numbers and text.

A type is its spelling in the source, such as "List of Optional of Int".
"""

import json

NUMBERS = ["Int", "Float", "Decimal"]
ORDERED = [*NUMBERS, "Date", "Timestamp", "Duration"]
PRINTABLE = [*ORDERED, "Text", "Boolean", "Tier", "Reason", "Json"]
UNIONS = {
    "Thing": ["Item", "Memo", "Int", "Boolean", "Text", "List of Thing"],
    "Named": ["Item", "Memo"],
}
PLAIN = [*NUMBERS, "Text", *PRINTABLE, "Item", "Memo", *UNIONS]
CONTAINERS = ["List of ", "List of ", "Optional of ", "Map of "]
# What else is accepted where each is wanted.
NARROWER = {"Float": ["Int"], "Decimal": ["Int"], "Json": ["Text", "Float"], **UNIONS}
NAMES = [
    *["a", "b", "n", "amount", "customer_reference_number", "the_items_of_this_order"],
    *["class", "class_", "self", "rt", "str", "int", "len", "sum", "tuple", "tb"],
    *["datetime", "module", "error", "loop", "optional", "replace", "_", "__x", "f0"],
    *["result", "_pass", "_member", "isinstance", "dict", "record", "copy", "present"],
]
INTS = [0, 1, 2, 3, 7, 100, -1, -7, 2**53 + 1, 10**200]
FLOATS = ["0.0", "0.1", "0.5", "2.0", "-2.5", "0.0000001", "1" + "0" * 200 + ".0"]
TEXTS = [
    *["", "a", "é", "日本", 'say "hi"', "it's", "{x}", "a\\b", "a\nb", "# no", ", "],
    *["2024-02-29", "2023-02-29", "a sentence that is long enough to fold the line"],
    *["12.50", "-3", " Padded ", "2024-02-29T23:30:00.25-02:00"],
]
DECIMALS = ["0.00", "1", "12.50", "-0.005", "19.99", "1234567890123456789012345678.91"]
MOMENTS = ["2024-02-29T00:00:00Z", "2024-03-01T09:30:15.25Z", "9999-12-31T23:59:59Z"]
DURATIONS = {"days(30)": "P30D", "hours(-36)": "-P1DT12H", "seconds(0.5)": "PT0.5S"}
UNITS = ["seconds", "minutes", "hours", "days"]
KEY = '"a"'
JSONS = [None, True, 1, 1.5, "a", [1, [True]], {"b": None, "a": {}}]
FIELDS = {
    "count": "Int",
    "stock": "Int",
    "price": "Float",
    "name": "Text",
    "paid": "Decimal",
    "tier": "Tier",
    "extra": "Map of Int",
    "tags": "List of Text",
    "note": "Optional of Optional of Int",
}
PRELUDE = """\
enum Tier
    gold
    name

enum Reason
    late
    unwanted as "no longer needed"

union Thing by kind
    Item as "item"
    Memo
    Int
    Boolean
    Text
    List of Thing

union Named
    Item
    Memo

type Memo
    name is Text pattern "[^#]*"

function AsThing
    takes it as Thing
    gives Thing
    do
        give it

function AsNamed
    takes it as Named
    gives Named
    do
        give it

function AsJson
    takes it as Json
    gives Json
    do
        give it

function Scaled
    takes n as Int max 1000, by as Int default 2
    gives Int
    do
        give n * by

define Rates as Map of Decimal = {"a": 0.25, "é": 3}
define Seven as Int = 7
define Half as Float = 0.5
define Best as Tier = Tier.gold

type Item
    count is Int
    stock is Int min 0 max 99 default 5
    price is Float default 1
    name is Text default "x"
    paid is Decimal places 2 min -0.5 default 1.50
    tier is Tier default Tier.name
    extra is Map of Int default {"a": 1}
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
        wrappers = self.random.choices(CONTAINERS, k=self.pick([0, 0, 0, 1, 1, 2]))
        return "".join(wrappers) + self.pick(PLAIN)

    def block(self, scope, gives, depth, must_give=True):
        scope, lines = dict(scope), []
        for _ in range(self.pick([0, 1, 2, 3] if must_give else [1, 2])):
            lines += self.statement(scope, gives, depth)
        if not must_give:
            return lines
        if depth and self.random.random() < 0.3:
            return lines + self.match(scope, gives, depth)
        if self.random.random() < 0.1:
            return [*lines, f"fail {self.value('Text', scope, 1)}"]
        return [*lines, f"give {self.given(gives, scope)}"]

    def match(self, scope, gives, depth):
        of = self.pick(["Tier", *UNIONS])
        members = UNIONS.get(of, ["Tier.gold", "Tier.name"])
        cased = self.random.sample(members, self.pick([1, len(members), len(members)]))
        lines = [f"match {self.value(of, scope, 1)}"]
        for member in cased:
            name = self.fresh(scope) if of in UNIONS and self.pick([0, 1, 1]) else None
            case = self.block(
                scope | ({name: member} if name else {}), gives, depth - 1
            )
            header = f"case {member} as {name}" if name else f"case {member}"
            lines += indented([header, *indented(case)])
        if len(cased) < len(members):
            lines += indented(["else", *indented(self.block(scope, gives, 0))])
        return lines

    def fresh(self, scope):
        return self.pick([name for name in NAMES if name not in scope])

    def statement(self, scope, gives, depth):
        name, of = self.fresh(scope), self.type()

        def body(**more):
            ends = self.random.random() < 0.6
            return indented(self.block(scope | more, gives, depth - 1, ends))

        kinds = ["if", "present", "for", "while"] if depth else []
        match self.pick(["bind", "bind", "infer", "call", "check", "open", *kinds]):
            case "check":
                test = (
                    f"{self.value('Boolean', scope)} or {self.value('Boolean', scope)}"
                )
                return [f"check {test} else {self.value('Text', scope, 1)}"]
            case "open":
                subject = self.value(f"Optional of {of}", scope)
                lines = [f'check present ({subject}) as {name} else "Missing."']
            case "infer":
                lines = [f"bind {name} = {self.value(of, scope)}"]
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
        if of.startswith("Map") and chance < 0.1:
            return "{}"
        around, _, plain = of.rpartition(" ")
        narrower = of
        if (
            chance > 0.7
            and plain in NARROWER
            and ("Optional" not in of or plain != "Json")
        ):
            narrower = f"{around} {self.pick(NARROWER[plain])}".strip()
        return self.value(narrower, scope, depth)

    def value(self, of, scope, depth=3):
        paths = [name for name, type_ in scope.items() if type_ == of]
        for item in [name for name, type_ in scope.items() if type_ == "Item"]:
            paths += [f"{item}.{f}" for f, type_ in FIELDS.items() if type_ == of]
        if paths and self.random.random() < (0.4 if depth > 0 else 0.9):
            return self.pick(paths)

        def sub(type_, **more):
            return self.value(type_, scope | more, depth - 1)

        if depth > 0 and self.random.random() < 0.2:
            return self.of_any_type(of, scope, depth)
        if of.startswith("Optional"):
            return self.optional(inner(of), sub, depth)
        if of.startswith("List"):
            return self.list(inner(of), sub, depth)
        if of.startswith("Map"):
            return self.map(inner(of), sub, depth)
        if depth <= 0 or self.random.random() < 0.15:
            return self.literal(of)
        return self.pick(self.forms(of, sub))()

    def of_any_type(self, of, scope, depth):
        def sub(type_):
            return self.value(type_, scope, depth - 1)

        for index, (takes, gives) in enumerate(self.signatures):
            if gives == of:
                given = [
                    self.given(type_, scope, depth - 1) for type_ in takes.values()
                ]
                given[-1] = self.pick(["", f"{list(takes)[-1]} as "]) + given[-1]
                return f"F{index}({', '.join(given)})"
        if self.pick([True, False]):
            return f"({sub(of)} if {sub('Boolean')} else {sub(of)})"
        return f"or_else({sub(f'Optional of {of}')}, {sub(of)})"

    def optional(self, item, sub, depth):
        match self.pick(["none", "some", "some", *["item", "entry"] * (depth > 0)]):
            case "some":
                return f"some({sub(item)})"
            case "item":
                return (
                    f"({sub(f'List of {item}')})[{self.pick(['0', '-1', sub('Int')])}]"
                )
            case "entry":
                return f"({sub(f'Map of {item}')})[{self.pick([KEY, sub('Text')])}]"
        return f"none({item})"

    def loops(self, sub):
        """The clauses of a comprehension, and the names that they bring."""
        text, names = "", {}
        for _ in range(self.pick([1, 1, 2])):
            name, of = self.pick([*NAMES, *[*names] * 9]), self.type()
            text += f" for {name} in {sub(f'List of {of}', **names)}"
            names[name] = of
            text += self.pick(["", f" if {sub('Boolean', **names)}"])
        return text, names

    def list(self, item, sub, depth):
        forms = ["each", "each", "concat", "sort", "unique", "values", "texts"]
        whole = f"List of {item}"
        match self.pick(["literal", *forms * (depth > 0)]):
            case "each":
                loops, names = self.loops(sub)
                return f"[{sub(item, **names)}{loops}]"
            case "concat":
                return f"concat({sub(whole)}, {self.pick(['[]', sub(whole)])})"
            case "sort" if item in (*ORDERED, "Text"):
                return f"sort({sub(whole)})"
            case "unique" if "Optional" not in item:
                return f"unique({sub(whole)})"
            case "values":
                return f"values({sub(f'Map of {item}')})"
            case "texts" if item == "Text":
                keys = f"keys({sub(f'Map of {self.type()}')})"
                return self.pick([keys, f'split({sub(item)}, {sub(item)} ++ "")'])
        return f"[{', '.join(sub(item) for _ in range(self.pick([1, 2, 3])))}]"

    def map(self, item, sub, depth):
        if depth > 0 and self.pick([True, False]):
            loops, names = self.loops(sub)
            return f"{{{sub('Text', **names)}: {sub(item, **names)}{loops}}}"
        if item == "Decimal" and self.pick([True, False]):
            return "Rates"
        keys = [KEY, *[f'({sub("Text")} ++ "")'] * self.pick([0, 1, 2])]
        return f"{{{', '.join(f'{key}: {sub(item)}' for key in keys)}}}"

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
            case "Reason":
                return self.pick(["Reason.late", "Reason.unwanted"])
            case "Decimal":
                return f'decimal("{self.pick(DECIMALS)}")'
            case "Timestamp":
                return f'timestamp("{self.pick(MOMENTS)}")'
            case "Duration":
                return self.pick(list(DURATIONS))
            case "Memo":
                return 'record Memo { name as "memo" }'
            case "Json" | "Thing" | "Named":
                return f"As{of}({self.value(self.pick(NARROWER[of]), {}, 0)})"
        return f"record Item {{ count as {self.pick(INTS)} }}"

    def forms(self, of, sub):
        pick = self.pick

        def number():
            return sub(pick(["Int", "Float"]))

        def divisor(type_):
            text = pick([sub(type_), "2", "100"])
            return "3" if text.strip('(-0.)decimal"') == "" else text

        def computed(*types):
            """Not a literal, which would be converted, or refused, when compiling."""
            type_ = pick(types)
            return f'{sub(type_)} ++ ""' if type_ == "Text" else f"{sub(type_)} + 0"

        def spelled(likely):
            return f'{pick([json.dumps(likely), sub("Text")])} ++ ""'

        def exact():
            return pick([sub("Decimal"), sub("Int"), "0.10"])

        def extreme(type_):
            forms = ["min({}, {})", "max({}, {})"] + ["abs({})"] * (of != "Timestamp")
            return pick(forms).format(sub(type_), sub(type_))

        def moved(type_):
            forms = ["({} + {})", "({} - {})", "({1} + {0})"]
            length = sub("Duration")  # Part of a day beside a Date does not compile.
            return pick(forms).format(sub(type_), f"({length} + days(0))")

        def found():
            item = pick(comparable)
            part, whole = pick(
                [
                    (item, f"List of {item}"),
                    ("Text", "Text"),
                    ("Text", f"Map of {item}"),
                ]
            )
            return f"({sub(part)} {pick(['in', 'not in'])} {sub(whole)})"

        def included():
            member = pick(NARROWER[of] + ["Map of List of Int"] * (of == "Json"))
            return f"As{of}({sub(member)})"

        def same(operators, types):
            type_ = pick(types)
            return f"({sub(type_)} {pick(operators)} {sub(type_)})"

        def text():
            return f"text({sub(pick(PRINTABLE))})"

        def piece():
            plain = json.dumps(pick(TEXTS))[1:-1].replace("{", "{{").replace("}", "}}")
            return pick([plain, f"{{{text()}}}", f"{{{sub('Text')}}}"])

        def field():
            name = pick(list(FIELDS)[1:])
            return f"{name} as {sub(FIELDS[name])}"

        comparable = [*PLAIN, "List of Int", "List of List of Text", "Map of Float"]
        return {
            "Int": [
                lambda: same(["+", "-", "*", "*"], ["Int"]),
                lambda: f"({sub('Int')} {pick(['//', '%'])} {divisor('Int')})",
                lambda: f"(-{sub('Int')})",
                lambda: f"sum({sub('List of Int')})",
                lambda: f"size({sub(pick(['Text', 'Map of Int']))})",
                lambda: f"size({sub(f'List of {self.type()}')})",
                lambda: f"int({computed('Text', *NUMBERS)})",
                lambda: pick(["Scaled({})", "Scaled(by as 3, n as {})"]).format(
                    computed("Int")
                ),
                lambda: extreme(of),
            ],
            "Float": [
                lambda: f"({sub('Float')} {pick('+-*')} {number()})",
                lambda: f"({number()} {pick('+-*')} {sub('Float')})",
                lambda: f"({number()} / {divisor(pick(['Int', 'Float']))})",
                lambda: f"(-{sub('Float')})",
                lambda: f"sum({sub('List of Float')})",
                lambda: f"float({computed('Text', *NUMBERS)})",
                lambda: extreme(of),
            ],
            "Decimal": [
                lambda: f"({sub(of)} {pick('+-*')} {exact()})",
                lambda: f"({exact()} {pick('+-*')} {sub(of)})",
                lambda: f"({sub(of)} / {divisor(pick(['Int', of]))})",
                lambda: f"(-{sub(of)})",
                lambda: f"sum({sub('List of Decimal')})",
                lambda: f"round({computed(*NUMBERS)}, {pick('023')})",
                lambda: f"decimal({computed('Text', 'Int')})",
                lambda: extreme(of),
            ],
            "Timestamp": [
                lambda: moved(of),
                lambda: f"timestamp({spelled(TEXTS[-1])})",
                lambda: extreme(of),
            ],
            "Duration": [
                lambda: same(["-"], ["Date", "Timestamp"]),
                lambda: extreme(of),
                lambda: moved(of),
                lambda: f"(-{sub(of)})",
                lambda: f"{pick(UNITS)}({computed(*NUMBERS)})",
            ],
            "Text": [
                lambda: same(["++"], ["Text"]),
                text,
                lambda: f'f"{piece()}{piece()}{piece()}"',
                lambda: f"join({sub('List of Text')}, {sub('Text')})",
                lambda: f"{pick(['lower', 'upper', 'trim'])}({sub(of)})",
                lambda: f"({sub('Named')}).name",
            ],
            "Boolean": [
                lambda: same(["and", "or"], ["Boolean"]),
                lambda: same(["==", "!="], comparable),
                lambda: same(["<", ">="], ORDERED),
                lambda: f"({sub('Decimal')} {pick(['<', '=='])} {exact()})",
                found,
                lambda: f"({sub('Thing')} is {pick(UNIONS['Thing'])})",
                lambda: f"{pick(['any', 'all'])}({sub('List of Boolean')})",
                lambda: f"starts_with({sub('Text')}, {sub('Text')})",
                lambda: f"ends_with({sub('Text')}, {sub('Text')})",
                lambda: f"({number()} {pick(['<', '<=', '>', '=='])} {number()})",
                lambda: f"({sub('Int')} % 2 == 0)",
                lambda: f"(not {sub('Boolean')})",
            ],
            "Date": [
                lambda: f"date({spelled('2024-02-29')})",
                lambda: f"date({sub('Timestamp')})",
                lambda: moved(of),
            ],
            "Tier": [lambda: f"({sub('Item')}).tier"],
            "Reason": [lambda: self.literal(of)],
            "Memo": [lambda: f"record Memo {{ name as {computed('Text')} }}"],
            **{name: [included] for name in ("Json", *UNIONS)},
            "Item": [
                lambda: f"record Item {{ count as {sub('Int')}, {field()} }}",
                lambda: f"copy ({sub('Item')}) {{ {field()} }}",
            ],
        }[of]

    def data(self, of):
        """A random value of the type, as JSON-shaped data."""
        if of.startswith("List"):
            return [self.data(inner(of)) for _ in range(self.pick([0, 1, 3]))]
        if of.startswith("Map"):
            return {key: self.data(inner(of)) for key in self.pick(["", "a", "éba"])}
        if of in UNIONS:
            value = self.data(member := self.pick(UNIONS[of]))
            if not isinstance(value, dict):
                return value
            tag = {"kind": member.replace("Item", "item")}
            return (tag if of == "Thing" else {"_type": member}) | value
        if of == "Memo":
            return {"name": self.pick(TEXTS[:5])}
        if of.startswith("Optional"):
            value = self.data(inner(of))
            is_nested = inner(of).startswith("Optional")
            return self.pick([None, *[{"value": value} if is_nested else value] * 2])
        if of == "Item":
            fields = {name: self.data(type_) for name, type_ in FIELDS.items()}
            return fields | {"stock": 9, "paid": "0.50", "tags": fields["tags"][:2]}
        return self.pick(
            {
                "Int": INTS,
                "Float": [float(each) for each in FLOATS],
                "Text": TEXTS,
                "Boolean": [True, False],
                "Date": ["2024-02-29", "2031-01-01"],
                "Tier": ["gold", "name"],
                "Reason": ["late", "no longer needed"],
                "Decimal": DECIMALS,
                "Timestamp": MOMENTS,
                "Duration": list(DURATIONS.values()),
                "Json": JSONS,
            }[of]
        )


def indented(lines):
    return [f"    {line}" for line in lines]
