"""Generated code against the reference evaluator, on random well-typed programs."""

import dataclasses
import datetime
import json
import random
import typing

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from tbc.build.analysis import analyse
from tbc.check.types import OptionalOf, Ref
from tbc.emit.names import inner_names
from tests.emit.programs import Writer
from tests.emit.reference import Evaluator, Failed
from tests.emit.tools import complaints
from tests.packages import compile_tb

# The programs are too large for Hypothesis to shrink, so it supplies only the seeds.
seeds = st.randoms(use_true_random=True)
quick = settings(
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)


def as_reference(value, of, program):
    """A result in the reference evaluator's form. Every list must be a tuple."""
    if value is None:
        return None
    if isinstance(of, OptionalOf):
        item = value.value if isinstance(of.item, OptionalOf) else value
        return {"value": as_reference(item, of.item, program)}
    if isinstance(value, tuple):
        return [as_reference(item, of.item, program) for item in value]
    if dataclasses.is_dataclass(value):
        return {
            field.name: as_reference(getattr(value, field.name), field.type, program)
            for field in program[of.ref].fields
        }
    assert not isinstance(value, list)
    return value.isoformat() if isinstance(value, datetime.date) else value


def with_lists(value):
    return [with_lists(item) for item in value] if isinstance(value, tuple) else value


def canonical(value):
    """Text in which 1, 1.0 and True all differ."""
    return json.dumps(value, sort_keys=True)


@settings(quick, max_examples=40)
@given(seeds)
async def test_functions_and_skills_agree_with_the_reference(seed):
    writer = Writer(seed)
    source = writer.module("m", 6)
    desk = compile_tb(source)
    module, runtime = desk.module("m"), desk.runtime
    program = analyse({"m.tb": source.encode()}).program
    reference = Evaluator(program)

    for index, (takes, _) in list(enumerate(writer.signatures)) * 4:
        declared = program[Ref("m", f"F{index}")]
        function, skill = getattr(module, f"f{index}"), getattr(module, f"s{index}")
        data = {name: writer.data(of) for name, of in takes.items()}
        inputs = {
            each.name: reference.from_json(data[each.name], each.type)
            for each in declared.parameters
        }
        try:
            expected = canonical(reference.call(declared.ref, inputs))
        except Failed as failure:
            expected = failure.args[0]

        hints = typing.get_type_hints(function)
        arguments = {
            python: with_lists(runtime.from_json(hints[python], data[name]))
            for name, python in inner_names(declared).items()
        }
        for target in (function, skill):
            try:
                if target is function:
                    result = function(**arguments)
                else:
                    result = await skill(runtime.Runtime(), **arguments)
                outcome = canonical(as_reference(result, declared.gives, program))
            except runtime.RunFailed as error:
                outcome = error.family
                assert error.source.startswith("m.tb:")
            assert outcome == expected, f"{target.__name__}({data}) in\n{source}"


@settings(quick, max_examples=10)
@given(seeds)
def test_records_of_random_types_survive_json(seed):
    writer = Writer(seed)
    types = {f"f{index}": writer.type() for index in range(30)}
    fields = "".join(f"    {name} is {of}\n" for name, of in types.items())
    chain = "    next is Optional of All\n"
    desk = compile_tb(f"{writer.module('m', 0)}\ntype All\n{fields}{chain}")
    data = None
    for _ in range(5):
        data = {name: writer.data(of) for name, of in types.items()} | {"next": data}
    value = desk.runtime.from_json(desk.module("m").All, data)
    assert canonical(desk.runtime.to_json(value)) == canonical(data)
    assert dataclasses.replace(value) == value


def test_random_programs_pass_mypy_ruff_and_black():
    modules = [Writer(random.Random(n)).module(f"m{n}", 5) for n in range(12)]
    assert complaints([compile_tb(*modules)]) == ""
