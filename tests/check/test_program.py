"""What the resolved program and the index promise to those who read them."""

from tbc.check import expressions as e
from tbc.check.types import FLOAT, INT, ListOf, Ref
from tests.check.sources import checked, files, valid_program


def given(signature, source):
    program = valid_program(f"""
        function F
            takes n as Int, ns as List of Int
            gives {signature}
            do
                give {source}
        """)
    return program[Ref("m", "F")].body[0].value


def test_widening_is_explicit_and_reaches_into_literals():
    literal, name = given("List of Float", "[2, n]").items
    assert (literal.type, repr(literal.value)) == (FLOAT, "2.0")
    assert (type(name), name.type, name.value.type) == (e.Widen, FLOAT, INT)
    whole = given("List of Float", "ns")
    assert (type(whole), whole.value.type) == (e.Widen, ListOf(INT))


def test_ints_stay_exact_until_the_result_is_widened():
    assert given("Float", "n * 3").value.type is INT
    assert given("Float", "sum([n, 1])").value.type is INT
    assert given("Float", "n / 3").left.type is INT
    assert given("Boolean", "n < 0.5").left.type is INT
    assert given("Float", "n + 0.5").left.type is FLOAT


def test_a_comprehension_variable_is_another_local_than_the_one_it_shadows():
    value = given("List of Int", "[n for n in [n]]")
    (loop,) = value.loops
    assert value.element.local is loop.local
    assert loop.source.items[0].local.is_parameter


def test_locals_that_fit_a_bare_agents_one_capability_are_lent_and_read():
    program = valid_program("""
        tool Send
            takes draft as Float, topic as Text, count as Int
        agent Bare
            responsibility "Send."
            uses Send
            callable_by strategy S
        strategy S
            takes topic as Text
            uses Bare
            do
                bind draft as Int = 1
                bind count as Text = "of another type"
                Bare
        """)
    draft, count, call = program[Ref("m", "S")].body
    assert [(each.name, each.value.type) for each in call.lent] == [("draft", FLOAT)]
    assert (draft.local.is_read, count.local.is_read) == (True, False)


def test_a_fallback_has_its_arguments_resolved():
    program = valid_program("""
        tool Backup
            takes why as Failure, rows as Float
        skill S
            uses Backup
            do
                bind rows as Int = 3
            on failure business
                fallback Backup
        """)
    skill = program[Ref("m", "S")]
    fallback = skill.on_failure[0].fallback
    assert fallback.failure_parameters == ("why",)
    assert fallback.arguments[0].value.value.local is skill.body[0].local
    assert skill.body[0].local.is_read


def test_only_functions_on_a_cycle_are_recursive():
    calls = {"Top": "Even", "Even": "Odd", "Odd": "Even", "Own": "Own"}
    program = valid_program(
        "".join(
            f"function {name}\n gives Int\n do\n  {target}\n  give 1\n"
            for name, target in calls.items()
        )
    )
    recursive = {ref.name for ref, f in program.declarations.items() if f.recursive}
    assert recursive == {"Even", "Odd", "Own"}


def test_after_an_error_the_rest_of_the_program_is_there():
    program = checked("""
        function Faulty
            takes n as Nope
            gives Int
            do
                Gone
                give 1
        memory Notes
        """).program
    faulty, notes = program.modules["m"].declarations
    assert (len(faulty.body), notes.kind) == (1, "memory")


def test_the_index_leads_from_each_name_to_its_definition():
    sources = files("""
        ----- a.tb
        module a
        import type Box from b
        function F
            takes box as Box
            gives Int
            do
                bind n as Int = box.size
                F
                    with box as record Box { size as n }
                give n
        ----- b.tb
        module b
        type Box
            size is Int
        """)

    def place(span):
        line = sources[span.path].split("\n")[span.line - 1]
        return f"{line[span.column - 1 : span.end_column - 1]}@{span.path}:{span.line}"

    index = checked(sources, index=True).index
    assert [
        (place(each.span), place(each.definition), str(each.type or each.ref))
        for each in index
        if each.span != each.definition
    ] == [
        ("Box@a.tb:2", "Box@b.tb:2", "b.Box"),
        ("b@a.tb:2", "b@b.tb:1", "None"),
        ("Box@a.tb:4", "Box@b.tb:2", "b.Box"),
        ("box@a.tb:7", "box@a.tb:4", "Box"),
        ("size@a.tb:7", "size@b.tb:3", "Int"),
        ("F@a.tb:8", "F@a.tb:3", "a.F"),
        ("box@a.tb:9", "box@a.tb:4", "Box"),
        ("Box@a.tb:9", "Box@b.tb:2", "b.Box"),
        ("size@a.tb:9", "size@b.tb:3", "Int"),
        ("n@a.tb:9", "n@a.tb:7", "Int"),
        ("n@a.tb:10", "n@a.tb:7", "Int"),
    ]
    definitions = {each.span for each in index if each.span == each.definition}
    assert {each.definition for each in index} == definitions
    assert checked(sources).index == ()
