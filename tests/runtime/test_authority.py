"""The guards at run time, and the check before a run's first effect."""

import pytest

from tests.packages import compile_tb
from tests.runtime.support import ORDER, Give, Shop, order, program, runtime, shop

SOURCE = """
    module m
    memory Notes
    type Query
        text is Text
    tool Search
        description "Search."
        takes query as Query
        gives Int
        requires network, secret_read, memory_read
        secrets KEY
        uses memory Notes read
    tool Count
        description "Count."
        takes query as Query
        gives Int
    agent Finder
        takes query as Query
        gives Float
        responsibility "Find."
        uses Search
        memory Notes read
        callable_by strategy Find
        callable_by strategy Everything
    agent Bare
        responsibility "Count."
        uses Count
        callable_by strategy FromInputs
        callable_by strategy FromParameter
        callable_by strategy FromLocal
        callable_by strategy FromWrongType
    agent Torn
        responsibility "Choose."
        callable_by strategy Everything
    agent Misfit
        takes query as Query
        gives Text
        responsibility "Count."
        uses Count
    strategy Find
        takes query as Query
        gives Float
        uses Finder
        do
            Finder
                with query as query
                into found
            give found
    strategy FromInputs
        uses Bare
        do
            Bare
    strategy FromParameter
        takes query as Query
        uses Bare
        do
            Bare
    strategy FromLocal
        uses Bare
        do
            bind query as Query = record Query { text as "local" }
            Bare
    strategy FromWrongType
        takes query as Int
        uses Bare
        do
            Bare
    strategy Everything
        takes query as Query
        uses Finder
        uses Torn
        do
            show
                with message as "started"
            human.approve
                with context as query
                with distinct_from as "initiator"
                into approval
            Finder
                with query as query
            Torn
    """
m, rt, kit = program(SOURCE)
QUERY = m.Query(text="q")


def finder_runtime(module, runtime):
    return runtime.Runtime(
        handlers=[module.Search.handler(lambda query: 3)],
        grants=["network", "secret_read", "memory_read"],
        secrets={"KEY": "value"},
        agent_secrets={module.Finder: ["KEY"]},
    )


async def test_one_error_lists_all_that_is_missing_before_any_effect():
    shown = []
    with pytest.raises(rt.SetupError) as caught:
        await m.everything(rt.Runtime(secrets={}, show=shown.append), query=QUERY)
    assert shown == []
    fixes = [
        "Search.handler(...)",
        'add "network" to grants=',
        'add "secret_read" to grants=',
        'add "memory_read" to grants=',
        'agent_secrets={Finder: ["KEY"]}',
        "Torn has 0 capabilities",
        "pass human=",
        "for_run(initiator=...)",
        "needs the secret KEY",
    ]
    for fix, problem in zip(fixes, caught.value.problems, strict=True):
        assert fix in problem


async def test_a_sole_capability_is_selected_and_its_result_widened():
    events = []
    found = await m.find(
        finder_runtime(m, rt).for_run(trace=events.append), query=QUERY
    )
    assert (found, type(found)) == (3.0, float)
    (decision,) = (event for event in events if event.kind == "decision")
    assert (decision.target, decision.automatic) == ("Search", True)


@pytest.mark.parametrize("given", [m.Query(text="host"), {"text": "host"}])
async def test_an_agent_without_a_signature_draws_on_the_nearest_input(given):
    seen = []
    count = m.Count.handler(lambda query: seen.append(query.text) or 1)
    run = rt.Runtime(handlers=[count]).for_run(inputs={"query": given})
    await m.from_inputs(run)
    await m.from_parameter(run, query=QUERY)
    await m.from_local(run)
    assert seen == ["host", "q", "local"]


async def test_a_provider_sees_parameters_and_inputs_but_no_locals():
    model = kit.Scripted([kit.Give(), kit.Give(None)])
    count = m.Count.handler(lambda query: 1)
    run = rt.Runtime(handlers=[count], provider=model).for_run(inputs={"day": 1})
    await m.from_local(run)
    await m.from_parameter(run, query=QUERY)
    seen = [request.inputs for request in model.requests]
    assert seen == [{"day": 1}, {"day": 1, "query": {"text": "q"}}]


@pytest.mark.parametrize(
    ("start", "problem"),
    [
        (m.from_inputs, "no input `query`"),
        (lambda r: m.from_inputs(r.for_run(inputs={"query": {}})), "query.text: exp"),
        (lambda r: m.from_wrong_type(r, query=1), "`query` is Int, not Query"),
        (lambda r: m.Misfit(r).run(query=QUERY), "it gives Text, not Int"),
    ],
)
async def test_a_selection_that_does_not_fit_is_refused_before_the_run(start, problem):
    with pytest.raises(rt.SetupError, match=problem):
        await start(rt.Runtime(handlers=[m.Count.handler(lambda query: 1 // 0)]))


async def test_an_agent_can_be_denied_the_default_provider():
    count = m.Count.handler(lambda query: 1)
    model = kit.Scripted([])
    runtime = rt.Runtime(handlers=[count], provider=model, providers={m.Bare: None})
    await m.from_local(runtime)
    assert model.requests == []


async def test_an_agent_that_names_its_callers_refuses_python():
    with pytest.raises(runtime.CallerNotAllowed) as caught:
        await shop.Clerk(Shop([]).rt).run(id="7")
    assert "strategy shop.Serve" in str(caught.value)
    assert "host_may_call=[Clerk]" in str(caught.value)
    allowed = Shop([Give(ORDER)], host_may_call=[shop.Clerk])
    assert await shop.Clerk(allowed.rt).run(id="7") == order()


async def test_python_cannot_call_a_tool():
    with pytest.raises(runtime.CallerNotAllowed):
        await shop.Wipe(Shop().rt)


async def test_a_handler_gains_no_authority_from_its_run():
    async def look_up(id):
        return await shop.Clerk(s.rt).run(id=id)

    s = Shop([], look_up=shop.LookUp.handler(look_up))
    with pytest.raises(runtime.HandlerError, match="CallerNotAllowed"):
        await shop.fetch(s.rt, id="7")


@pytest.mark.parametrize(
    ("written", "edited", "error"),
    [
        ("uses=[Finder]", "uses=[]", "CapabilityNotAllowed"),
        ('"strategy m.Find"', '"strategy other.Find"', "CallerNotAllowed"),
        ('memory = ("m.Notes read",)', "memory = ()", "CapabilityNotAllowed"),
    ],
)
async def test_the_guards_hold_without_the_compilers_check(written, edited, error):
    built = compile_tb(SOURCE)
    file = built.path / "m.py"
    assert written in file.read_text("utf-8")
    file.write_text(file.read_text("utf-8").replace(written, edited), "utf-8")
    module, events = built.module("m"), []
    run = finder_runtime(module, built.runtime).for_run(trace=events.append)
    with pytest.raises(getattr(built.runtime, error)):
        await module.find(run, query=module.Query(text="q"))
    assert "refusal" in [event.kind for event in events]
    assert "m.Search" not in [event.name for event in events]


async def _sink(event):
    pass


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"handlers": [print]}, "@ItsTool.handler"),
        ({"handlers": [shop.Wipe.handler(lambda: "")]}, "not bound to a tool of"),
        ({"handlers": [m.Count.handler(lambda query: 1) for _ in "12"]}, "has two"),
        ({"grants": "network"}, "takes a list"),
        ({"grants": ["netwrok"]}, "'netwrok' is not one of network"),
        ({"providers": {"Bare": None}}, "'Bare' is no agent"),
        ({"provider": object()}, "async complete"),
        ({"trace": _sink}, "plain callable"),
    ],
)
def test_a_slip_in_the_hosts_options_is_named(options, problem):
    with pytest.raises(rt.SetupError, match=problem):
        rt.Runtime(**options)


def test_a_handler_must_take_the_tools_parameters():
    with pytest.raises(rt.SetupError, match=r"must take \(query\) by name"):
        m.Count.handler(lambda q: 1)
