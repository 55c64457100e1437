"""An operation's responses -> what its tool gives."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import msgspec

from tbc.check.types import FILE, JSON, TEXT, Type

from .document import brief
from .fields import Fields
from .media import choose, plain
from .model import Unsupported, optional
from .openapi_nodes import Media, Operation, Payload


class Result(NamedTuple):
    """`streams`: the server can also answer with an event stream."""

    gives: Type | None = None
    found_in: str = "nothing"
    accept: str | None = None
    examples: tuple[object, ...] = ()
    streams: bool = False


def result(
    fields: Fields, method: str, operation: Operation, name: str, notes: list[str]
) -> Result:
    if method == "HEAD":
        return Result()
    document, schemas = fields.schemas.document, fields.schemas
    responses = document.follow(operation.responses, dict[str, object])
    statuses = [status for status in responses if status.startswith("2")]
    if not statuses and responses.keys() & {"302", "303", "307", "3XX"}:
        notes.append("it gives the address of its redirect, which is never followed")
        may_move = method in ("GET", "HEAD") or responses.keys() & {"307", "3XX"}
        return Result(TEXT, "location" if may_move else "sequel")
    statuses = statuses or [status for status in responses if status == "default"]
    replies = [document.follow(responses[status], Payload) for status in statuses]
    full = [choose(each.content, schemas) for each in replies if each.content]
    if not full:
        # Many leave out the content of a reply that plainly has some.
        has_some = method == "GET" or any(_vendors_examples(operation.openai_notes))
        return Result(JSON, "json") if has_some and "200" in statuses else Result()
    full = [each for each in full if each.form != "stream"]
    if not full:
        raise Unsupported("its reply is an event stream")
    first = next((each for each in full if each.form == "json"), full[0])
    alike = [each for each in full if each.form == first.form]
    if len(alike) < len(full):
        notes.append(f"of its kinds of reply, it reads {first.media_type}")
    gives: Type = FILE if first.form in ("file", "multipart") else TEXT
    found_in = "file" if gives is FILE else "text"
    examples: list[object] = []
    if first.form == "json":
        distinct = {
            brief(each.media.schema, 10_000): each.media.schema for each in alike
        }
        schema = schemas.any_of(list(distinct.values()))
        gives, found_in = fields.result(schema, f"{name}Result", notes), "json"
        examples = [x for each in alike for x in examples_of(fields, each.media)]
        examples += _vendors_examples(operation.openai_notes)
    if not all(each.content for each in replies):
        gives = optional(gives)
    offered = {plain(kind) for each in replies for kind in each.content}
    streams = "text/event-stream" in offered
    return Result(gives, found_in, first.media_type, tuple(examples), streams)


def examples_of(fields: Fields, media: Media) -> Iterator[object]:
    """A broken example teaches nothing, and is no reason to skip its operation."""
    resolve = fields.schemas.document.resolve
    own = fields.schemas.readable(media.schema).keywords.get("example")
    named = media.examples.values() if isinstance(media.examples, dict) else ()
    for each in [{"value": media.example}, {"value": own}, *named]:
        with suppress(Unsupported, LookupError, TypeError):
            example = resolve(each)
            key = "dataValue" if "dataValue" in example else "value"
            yield from _parsed(resolve(example[key]))


def _vendors_examples(notes: object) -> Iterator[object]:
    """OpenAI, and the many who copy its description, keep theirs in an extension."""
    found = notes.get("examples") if isinstance(notes, dict) else None
    for each in found if isinstance(found, list) else [found]:
        if isinstance(each, dict):
            yield from _parsed(each.get("response"))


def _parsed(example: object) -> Iterator[object]:
    if isinstance(example, str):
        with suppress(msgspec.DecodeError):
            yield msgspec.json.decode(example)
    elif example is not None:
        yield example
