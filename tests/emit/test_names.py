"""Python's keywords and builtins, and our own names, in every naming position."""

import builtins
import dataclasses
import datetime
import keyword
import subprocess
import sys

import pytest

from tbc.emit.names import snake_case
from tests.emit.tools import complaints, module_names
from tests.packages import compile_tb

OURS = """
    annotations builtins dataclass date datetime error failure field loop module n
    optional replace rt self tb runtime name value mro cls target run decide uses memory
    handler callable_by responsibility Sequence StrEnum Annotated Final Record Field
    Some Caller
"""
UNDERSCORED = "_ __ _x _x_ __x __x__ __init__ __class__ __slots__ __debug__"
WORDS = sorted({*keyword.kwlist, *keyword.softkwlist, *dir(builtins), *OURS.split()})
# The few words that a `.tb` expression keeps for itself.
NOT_VALUES = {"true", "false", "not", "and", "or", "if", "for", "in", "as"}
VALUES = [w for w in WORDS if w[0].islower() and w not in NOT_VALUES]
VALUES += ["class_", *UNDERSCORED.split()]
NOT_SYMBOLS = {"Int", "Float", "List", "Date", "Optional", "Text", "Boolean"}
SYMBOLS = sorted(
    {w[0].upper() + w[1:] for w in WORDS if w[0].isalpha()} - NOT_SYMBOLS
    | {"Class_", "TypeChecking"}
)

# Makes a module use every name of ours, after whatever may have captured it.
EVERYTHING = """
enum Ztier
    a
define Zday as Date = date("2024-01-31")
type Zrow
    mro is Int min 0
    day is Date default date("2024-01-31")
    flags are List of Boolean default []
function Zwork
    takes zs as List of Int, zrow as Zrow
    gives Text
    do
        bind zf as Float = sum(sort(zs)) / size([1 for z in [[], [zs]]]) + zrow.mro
        bind zc as Zrow = copy zrow { mro as 2 }
        give join([text(z // 2) for z in concat(zs, [zc.mro])], text(zf))
tool Ztool
"""


def each(template, names):
    return "".join(template.replace("@", name) for name in names)


def module(name, text):
    return f"module {name}\n{text}{EVERYTHING}"


POSITIONS = {
    "fields": "type Wide\n" + each("    @ is Int default 1\n", VALUES),
    "members": "enum Wide\n" + each("    @\n", VALUES),
    "parameters": "".join(
        f"{kind} Wide{kind}\n{each('    takes @ as Int' + chr(10), VALUES)}"
        f"    gives Int\n{rest}"
        for kind, rest in {
            "function": f"    do\n        give sum([{', '.join(VALUES)}])\n",
            "tool": "",
            "agent": '    responsibility "Add."\n    uses Widefunction\n',
        }.items()
    ),
    "locals": "skill Wide\n    gives Int\n    do\n"
    + each("        bind @ as Int = size([@ for @ in [1]])\n", VALUES)
    + f"        give sum([{', '.join(VALUES)}])\n",
    "types": each("type @\n    x is Int\n", SYMBOLS),
    "constants": each("define @ as Int = 1\n", SYMBOLS),
    "functions": each("function @\n    gives Int\n    do\n        give 1\n", SYMBOLS)
    + 'agent Zuser\n    responsibility "Use."\n'
    + each("    uses @\n", SYMBOLS),
    "tools": each("tool @\n", SYMBOLS),
    "agents": each('agent @\n    responsibility "Be."\n', SYMBOLS),
    "type_imports": each("import type @ from types\n", SYMBOLS)
    + "type Wide\n"
    + each("    x@ is @\n", SYMBOLS),
    "function_imports": each("import function @ from functions\n", SYMBOLS)
    + "skill Wide\n"
    + each("    takes @ as Int\n", VALUES)
    + "    gives Int\n    do\n"
    + each("        @\n            into x@\n", SYMBOLS)
    + f"        give sum([{each('x@, ', SYMBOLS)}])\n",
}
SHADOWING = """
    module shadowing
    function Total
        takes total as Int
        gives Int
        do
            if total < 1
                give 0
            Total
                with total as total - 1
                into rest
            give total + rest
    function Twice
        gives Int
        do
            Total
                with total as 3
                into total
            give total * 2
    function Siblings
        takes n as Int
        gives Text
        do
            if n == 0
                bind x as Int = 5
                give text(x)
            else if n == 1
                bind x as List of Text = []
                give join(x, "")
            for x in [true]
                give text(x)
            bind x as Int = 7
            give text(x)
"""
# `a` needs `c`, which needs `a.b`; and the function `B` wants the name of `a.b`.
FOLDERS = [
    """
    module a
    import function Make from c
    type Order
        id is Text
    function B
        gives Int
        do
            Make
                into made
            bind all as List of Int = [m.n for m in concat([made], [])]
            bind again as Int = (copy made { n as 2 }).n
            give sum(all) + size([[made], []]) + again
    function Name
        gives Int
        do
            give 1
    """,
    "module a.b\ntype Order\n    n is Int\n",
    """
    module c
    import type Order from a.b
    function Make
        gives Order
        do
            give record Order { n as 4 }
    """,
]
MODULE_NAMES = {
    "runtime": "runtime_",
    "class": "class_",
    "class_": "class__",
    "__init__": "_init___",
    "__main__": "_main___",
    "a._module": "a._module_",
    "a.runtime": "a.runtime",
    "a.import.def": "a.import_.def_",
    "typing": "typing",
    "dataclasses": "dataclasses",
}


@pytest.fixture(scope="module")
def desk():
    return compile_tb(
        *(module(name, text) for name, text in POSITIONS.items()),
        *(f'module {name}\ndefine Me as Text = "{name}"\n' for name in MODULE_NAMES),
        SHADOWING,
        *FOLDERS,
    )


def test_mypy_ruff_and_black_accept_every_name(desk):
    assert complaints([desk]) == ""
    for name in module_names(desk):
        desk.module(name)


@pytest.mark.parametrize("position", POSITIONS)
def test_our_own_names_still_work(desk, position):
    m = desk.module(position)
    assert m.zwork(zs=[5, -3], zrow=m.Zrow(mro=1)) == "22-121"
    assert m.Zrow(mro=0).day == m.ZDAY == datetime.date(2024, 1, 31)
    with pytest.raises(TypeError, match="mro"):
        m.Zrow()


def test_a_field_is_renamed_only_if_python_insists(desk):
    wide = desk.module("fields").Wide
    python = [field.name for field in dataclasses.fields(wide)]
    renamed = {old: new for old, new in zip(VALUES, python, strict=True) if old != new}
    assert renamed.pop("class_") == "class__"
    assert renamed.pop("self") == "self_"
    assert all(keyword.iskeyword(old) or old[:2] == "__" for old in renamed)
    data = dict.fromkeys(VALUES, 2)
    assert desk.runtime.to_json(desk.runtime.from_json(wide, data)) == data


def test_every_member_is_one(desk):
    wide = desk.module("members").Wide
    assert [member.value for member in wide] == VALUES
    assert (wide.NAME, wide.VALUE, wide.MRO) == ("name", "value", "mro")


async def test_parameters_and_locals_reach_their_uses(desk):
    rt, m = desk.runtime.Runtime(), desk.module("parameters")
    ones = dict.fromkeys(set(m.widefunction.__annotations__) - {"return"}, 1)
    assert {"rt_", "self_", "class_", "str", "tb", "cls"} <= ones.keys()
    assert m.widefunction(**ones) == await m.Wideagent(rt).run(**ones) == len(VALUES)
    assert await desk.module("locals").wide(rt) == len(VALUES)
    assert await desk.module("function_imports").wide(rt, **ones) == len(SYMBOLS)


def test_public_names_win_over_ours(desk):
    assert desk.module("functions").module() == desk.module("functions").tb() == 1
    assert desk.module("types").Sequence(x=1).x == desk.module("types").None_(x=1).x
    assert len(set(desk.module("functions").Zuser.uses)) == len(SYMBOLS)
    assert all(map(callable, desk.module("functions").Zuser.uses))


def test_locals_and_parameters_may_hide_a_function(desk):
    m = desk.module("shadowing")
    assert (m.total(total=4), m.twice()) == (10, 12)
    assert [m.siblings(n=n) for n in range(3)] == ["5", "", "true"]


@pytest.mark.parametrize(("written", "python"), MODULE_NAMES.items())
def test_module_names(desk, written, python):
    assert written == desk.module(python).ME


@pytest.mark.parametrize("first", ["a", "a.b", "c"])
def test_a_module_beside_its_submodule_imports_in_any_order(desk, first):
    # Seen from here, the package is inside another: its folder, as a namespace package.
    package = f"{desk.path.parent.name}.{desk.name}"
    script = f"""
from importlib import import_module
import_module("{package}.{first}")
a, b = import_module("{package}.a"), import_module("{package}.a.b")
print(a.b_(), a.b is b, a.Order is b.Order, hasattr(a, "missing"))
"""
    command = [sys.executable, "-W", "error", "-c", script]
    output = subprocess.check_output(command, cwd=desk.path.parent.parent, text=True)
    assert output == "8 True False False\n"


@pytest.mark.parametrize(
    ("symbol", "expected"),
    [
        ("NetPrice", "net_price"),
        ("ParseHTTPReply", "parse_http_reply"),
        ("V2Id", "v2_id"),
    ],
)
def test_snake_case(symbol, expected):
    assert snake_case(symbol) == expected
