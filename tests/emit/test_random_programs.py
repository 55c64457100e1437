"""Generated code against the reference evaluator, on random well-typed programs."""

import dataclasses
import enum
import json
import random
import re
import typing
from collections.abc import Mapping

import pytest

from tbc.check.types import JSON, ListOf, MapOf, OptionalOf, Ref
from tbc.emit.names import inner_names
from tests.emit.programs import Writer
from tests.emit.reference import Evaluator, Instance, Present
from tests.emit.scalars import Failed
from tests.emit.tools import complaints
from tests.packages import compile_tb


def as_reference(value, of, program):
    """A value in the reference evaluator's form. No List or Map may be mutable."""
    if of == JSON:
        return json.loads(json.dumps(value, default=dict))
    if isinstance(of, OptionalOf):
        if value is None:
            return None
        item = value.value if isinstance(of.item, OptionalOf) else value
        return Present(as_reference(item, of.item, program))
    if isinstance(value, tuple):
        item = of.item if isinstance(of, ListOf) else of  # `Thing` holds its own Lists.
        return [as_reference(each, item, program) for each in value]
    if isinstance(of, MapOf):
        assert type(value) is not dict
        return {k: as_reference(each, of.item, program) for k, each in value.items()}
    if dataclasses.is_dataclass(value):
        record = program[Ref("m", type(value).__name__)]
        fields = {
            field.name: as_reference(getattr(value, field.name), field.type, program)
            for field in record.fields
        }
        return Instance(record.ref.name, fields)
    assert not isinstance(value, list)
    return value.name.lower() if isinstance(value, enum.Enum) else value


def thawed(value):
    """As a Python caller might pass it."""
    if isinstance(value, Mapping):
        return {key: thawed(item) for key, item in value.items()}
    return [thawed(item) for item in value] if isinstance(value, tuple) else value


def canonical(value):
    """Text in which 1, 1.0, 1.00 and True all differ, but not a Decimal's two zeros."""
    return re.sub(r"Decimal\('-(?=[0.]+['E])", "Decimal('", repr(value))


@pytest.mark.parametrize("seed", range(8))
async def test_functions_and_skills_agree_with_the_reference(seed):
    writer = Writer(random.Random(seed))
    source = writer.module("m", 5)
    desk = compile_tb(source)
    module, runtime = desk.module("m"), desk.runtime
    program = desk.program
    reference = Evaluator(program)

    for index, (takes, _) in list(enumerate(writer.signatures)) * 4:
        declared = program[Ref("m", f"F{index}")]
        function, skill = getattr(module, f"f{index}"), getattr(module, f"s{index}")
        data = {name: writer.data(of) for name, of in takes.items()}
        hints = typing.get_type_hints(function, include_extras=True)
        names = inner_names(declared)
        values = {n: runtime.from_json(hints[names[n]], data[n]) for n in names}
        inputs = {
            each.name: as_reference(values[each.name], each.type, program)
            for each in declared.parameters
        }
        try:
            expected = (canonical(reference.call(declared.ref, inputs)),)
        except Failed as failure:
            expected = failure.args

        arguments = {python: thawed(values[name]) for name, python in names.items()}
        for target in (function, skill):
            try:
                if target is function:
                    result = function(**arguments)
                else:
                    result = await skill(runtime.Runtime(), **arguments)
                outcome = (canonical(as_reference(result, declared.gives, program)),)
            except runtime.RunFailed as error:
                outcome = (error.family, error.message)[: len(expected)]
                assert error.source.startswith("m.tb:")
            assert outcome == expected, f"{target.__name__}({data}) in\n{source}"


@pytest.mark.parametrize("seed", range(6))
def test_records_of_random_types_survive_json(seed):
    writer = Writer(random.Random(seed))
    types = {f"f{index}": writer.type() for index in range(30)}
    fields = "".join(f"    {name} is {of}\n" for name, of in types.items())
    chain = "    next is Optional of All\n"
    desk = compile_tb(f"{writer.module('m', 0)}\ntype All\n{fields}{chain}")
    data = None
    for _ in range(5):
        data = {name: writer.data(of) for name, of in types.items()} | {"next": data}
    value = desk.runtime.from_json(desk.module("m").All, data)
    written = desk.runtime.to_json(value)
    assert json.dumps(written, sort_keys=True) == json.dumps(data, sort_keys=True)
    assert dataclasses.replace(value) == value


def test_random_programs_pass_mypy_ruff_and_black():
    modules = [Writer(random.Random(n)).module(f"m{n}", 4) for n in range(3)]
    assert complaints([compile_tb(*modules)]) == ""
