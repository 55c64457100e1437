"""Long chains and the deepest nesting stay within the stack, with short messages."""

from hypothesis import given, settings
from hypothesis import strategies as st

from tbc.check.graphs import components, explore
from tbc.syntax import limits
from tests.check.sources import checked
from tests.packages import compile_tb

LENGTH = 3000


def only(result):
    (diagnostic,) = result.diagnostics
    assert len(diagnostic.message) < 300
    assert len(diagnostic.related) < 20
    return diagnostic


def test_a_long_circle_of_imports():
    sources = {
        f"{n}.tb": f"module m{n}\nimport type T{after} from m{after}\n"
        f"type T{n}\n    next is List of T{after}\n"
        for n, after in enumerate([*range(1, LENGTH), 0])
    }
    assert only(checked(sources)).code == "E107"


def test_a_long_circle_of_records():
    text = "".join(f"type T{n}\n next is T{(n + 1) % LENGTH}\n" for n in range(LENGTH))
    assert only(checked(text)).code == "E212"


def test_memory_is_needed_through_a_long_chain_of_skills():
    text = "memory M\ntool S0\n requires memory_read\n uses memory M read\n"
    text += "".join(
        f'skill S{n + 1}\n description "."\n uses S{n}\n memory M read\n do\n  S{n}\n'
        for n in range(LENGTH)
    )
    text += f'agent A\n responsibility "Help."\n uses S{LENGTH}\n'
    diagnostic = only(checked(text))
    assert diagnostic.code == "E406"
    assert diagnostic.message.endswith("S2 → S1 → S0")


def test_suggestions_stop_when_there_are_very_many_errors():
    text = "".join(f"type Record{n}\n next is Rekord{n}\n" for n in range(LENGTH))
    diagnostics = checked(text).diagnostics
    assert len(diagnostics) == LENGTH
    assert diagnostics[0].hint == "Did you mean `Record0`?"
    assert not diagnostics[-1].edits


def test_the_deepest_expression_in_the_deepest_block():
    blocks, brackets = limits.MAX_INDENTS - 2, limits.MAX_BRACKETS // 2
    chain = "n" + " + n" * (limits.MAX_EXPRESSION_DEPTH - 2 * brackets - 1)
    value = "sum([" * brackets + chain + "])" * brackets
    text = "skill S\n takes n as Int\n do\n"
    text += "".join(f"  {' ' * depth}if n > 0\n" for depth in range(blocks))
    assert checked(f"{text}  {' ' * blocks}bind v as Float = {value}").diagnostics == ()


NODES = st.integers(0, 7)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.dictionaries(NODES, st.lists(NODES, max_size=3)))
def test_components_agree_with_mutual_reachability(graph):
    reach = {node: {node, *explore(graph, node)} for node in graph}
    done = set()
    for component in components(graph):
        for node in component:
            assert set(component) == {n for n in reach[node] if node in reach[n]}
            assert node not in done
            done.add(node)
        assert reach[component[0]] <= done
    assert done == set(graph)


def test_the_longest_chains_of_the_converting_forms_build_and_run():
    count = limits.MAX_EXPRESSION_DEPTH - 3
    package = compile_tb(f"""
        module m
        function Total
            gives Decimal
            do
                give 0.1{" + 0.1" * count}
        function Pick
            takes n as Int
            gives Decimal
            do
                give {"".join(f"{k}.5 if n == {k} else " for k in range(count))}n
        """).module("m")
    assert str(package.total()) == f"{(count + 1) / 10}"
    assert [str(package.pick(n=n)) for n in (count - 1, 500)] == [
        f"{count - 1}.5",
        "500",
    ]


def test_a_hidden_field_is_found_through_a_long_chain_of_unions():
    text = "type T0\n card is Text hidden\n"
    text += "".join(
        f"union U{n}\n T{n}\n Int\ntype T{n + 1}\n next is U{n}\n"
        for n in range(LENGTH)
    )
    text += f'agent A\n responsibility "Help."\n gives T{LENGTH}\n'
    assert only(checked(text)).code == "E410"
