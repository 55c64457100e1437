"""The name and attributes of each span, by OpenTelemetry's GenAI conventions.

They are in model/gen-ai/spans.yaml of open-telemetry/semantic-conventions-genai. What
they have no name for goes under `tb.`.
"""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from .. import events
from ..values import json_text

AttributeValue: TypeAlias = str | bool | int | float | tuple[str, ...]
Attributes: TypeAlias = dict[str, AttributeValue]

PROVIDER = "gen_ai.provider.name"
ERROR_TYPE = "error.type"
_OPERATION = "gen_ai.operation.name"
_AGENT_NAME = "gen_ai.agent.name"

_WORKFLOW = ("invoke_workflow", "gen_ai.workflow.name")
_TOOL = ("execute_tool", "gen_ai.tool.name")
_OPERATIONS = {
    "strategy": _WORKFLOW,
    "skill": _WORKFLOW,
    "agent": ("invoke_agent", _AGENT_NAME),
    "tool": _TOOL,
    "function": _TOOL,
}
_ON_EVERY_SPAN = frozenset(events.Event.__struct_fields__)
# No payloads to other sinks, but spans leave the machine: a `show`'s text, a person.
_PERSONAL = ("text", "by")


def of_call(
    event: events.Call, caller: events.Call | None, payloads: bool
) -> tuple[str, Attributes]:
    operation, name_key = _OPERATIONS[event.declared_as]
    name = event.name.rpartition(".")[2]
    attributes = _place(event) | {
        _OPERATION: operation,
        name_key: name,
        "tb.declared_as": event.declared_as,
    }
    if operation == "execute_tool":
        attributes["gen_ai.tool.type"] = "function"
        if caller and caller.declared_as == "agent":
            attributes[_AGENT_NAME] = caller.name.rpartition(".")[2]
    if payloads and event.arguments is not None:
        attributes[_value_key(event, "arguments")] = json_text(event.arguments)
    return f"{operation} {name}", attributes


def of_return(event: events.Return, payloads: bool) -> Attributes:
    attributes: Attributes = {"tb.outcome": event.outcome}
    # A pause, a `stop` and a halted branch are what the program says, and no error.
    if event.outcome in ("failed", "unknown"):
        attributes[ERROR_TYPE] = event.error or "_OTHER"
    if payloads and event.result is not None:
        attributes[_value_key(event, "result")] = json_text(event.result)
    return attributes


def of_turn(attempts: Sequence[events.Turn]) -> tuple[str, Attributes]:
    """One span covers a turn's retries, and tells how the last of them ended."""
    event = attempts[-1]
    # A provider that reports no usage leaves zeros, which would be taken as measured.
    known: Mapping[str, AttributeValue | None] = {
        _OPERATION: "chat",
        PROVIDER: event.provider,
        "gen_ai.request.model": event.requested_model,
        "gen_ai.response.model": event.model,
        "gen_ai.response.finish_reasons": event.finish and (event.finish,),
        "gen_ai.usage.input_tokens": event.input_tokens,
        "gen_ai.usage.output_tokens": event.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": event.cache_read_tokens,
        "gen_ai.usage.cache_write.input_tokens": event.cache_write_tokens,
        # The same, under the name that OpenTelemetry's Python package still has.
        "gen_ai.usage.cache_creation.input_tokens": event.cache_write_tokens,
        "tb.attempts": len(attempts),
        "tb.summary": event.summary,
        ERROR_TYPE: event.error,
    }
    attributes = _place(event) | {key: value for key, value in known.items() if value}
    if event.cost is not None:
        attributes["tb.cost"] = event.cost
    name = f"chat {event.requested_model}" if event.requested_model else "chat"
    return name, attributes


def of_retry(event: events.Turn, payloads: bool) -> tuple[str, Attributes]:
    attributes: Attributes = {ERROR_TYPE: event.error or "_OTHER"}
    if payloads and event.message:
        attributes["tb.message"] = event.message
    return "tb.retry", attributes


def of_moment(event: events.Event, payloads: bool) -> tuple[str, Attributes]:
    """For what takes no time, such as a refusal, and so is an event within a span."""
    withheld = () if payloads else (*event.payloads, *_PERSONAL)
    attributes = _place(event)
    for field in event.__struct_fields__:
        value = getattr(event, field)
        if not (value is None or field in _ON_EVERY_SPAN or field in withheld):
            is_scalar = isinstance(value, str | bool | int | float)
            attributes[f"tb.{field}"] = value if is_scalar else json_text(value)
    return f"tb.{event.kind}", attributes


def _place(event: events.Event) -> Attributes:
    attributes: Attributes = {
        "tb.run_id": event.run_id,
        "tb.position": event.position,
        "tb.declaration": event.name,
    }
    if event.source:
        attributes["tb.source"] = event.source
    return attributes


def _value_key(event: events.Call | events.Return, what: str) -> str:
    is_tool = _OPERATIONS[event.declared_as] is _TOOL
    return f"gen_ai.tool.call.{what}" if is_tool else f"tb.{what}"
