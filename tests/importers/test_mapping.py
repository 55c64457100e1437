"""Which `.tb` type each JSON Schema gets, and what is reported about it."""

import itertools
import re

import pytest

from tbc.importers import patterns
from tests.importers.harness import (
    INT,
    TEXT,
    description,
    import_openapi,
    json_of,
    list_of,
    record,
    ref,
)

NUMBER = {"type": "number"}


def imported(folder, schema, *, ways="sent", reply=(), **schemas):
    """An operation that takes or gives `schema`, under the name Thing."""
    thing = json_of(ref("Thing"))
    operation = {"operationId": "put"}
    if "sent" in ways:
        operation["requestBody"] = thing
    if "received" in ways:
        media = {"schema": ref("Thing"), **dict(reply)}
        operation["responses"] = {"200": {"content": {"application/json": media}}}
    components = {"schemas": {"Thing": schema, **schemas}}
    return import_openapi(
        folder, description({"/": {"put": operation}}, components=components)
    )


def block(result, heading):
    body = re.search(rf"^{heading}\n((?: .*\n)+)", result.source, re.MULTILINE)[1]
    return [line.strip().partition(" description ")[0] for line in body.splitlines()]


@pytest.mark.parametrize(
    "schema, declared, note",
    [
        ({**TEXT, "minLength": 2, "maxLength": 2}, "Text length 2", None),
        ({**TEXT, "pattern": r"^\d+$"}, 'Text format "digits"', None),
        (
            {**TEXT, "pattern": "^a", "minLength": 1},
            r'Text length 1.. pattern "a[\\s\\S]*"',
            None,
        ),
        ({**TEXT, "pattern": r"^\p{L}$"}, "Text", "not checked: pattern"),
        ({**TEXT, "format": "date"}, "Date", None),
        ({**TEXT, "format": "date-time"}, "Timestamp", None),
        ({**TEXT, "format": "decimal"}, "Decimal", None),
        ({**NUMBER, "format": "decimal", "multipleOf": 0.01}, "Decimal places 2", None),
        ({**NUMBER, "format": "int64"}, "Int", None),
        (
            {**TEXT, "nullable": True, "maxLength": 3},
            "Optional of Text length 0..3",
            None,
        ),
        ({"type": ["null", "boolean"]}, "Optional of Boolean", None),
        (
            {"anyOf": [{**INT, "minimum": 1}, {"type": "null"}]},
            "Optional of Int min 1",
            None,
        ),
        ({**INT, "exclusiveMinimum": 0, "maximum": 9.5}, "Int min 1 max 9", None),
        ({**INT, "maximum": 0, "exclusiveMaximum": True}, "Int max -1", None),
        ({**INT, "maximum": 0, "exclusiveMaximum": False}, "Int max 0", None),
        ({**INT, "minimum": 5, "maximum": 1}, "Int", None),
        ({**NUMBER, "minimum": 1e-7}, "Float min 0.0000001", None),
        ({**NUMBER, "exclusiveMinimum": 0}, "Float min 0", None),
        ({"allOf": [{**INT, "minimum": 1}, {"minimum": 3}]}, "Int min 3", None),
        ({"allOf": [INT, NUMBER]}, "Int", None),
        ({"oneOf": [INT, NUMBER]}, "Float", None),
        ({"anyOf": [TEXT, {"enum": ["a"]}]}, "Text", None),
        ({"oneOf": [{"const": "a"}, {"const": "b"}]}, "ThingX", None),
        ({"const": "a"}, "ThingX default ThingX.a", None),
        ({"enum": ["a", None]}, "Optional of ThingX", None),
        ({"enum": [1, 2]}, "Int", None),
        ({**TEXT, "enum": [1, 2]}, "ThingX", None),
        ({"const": True}, "Boolean", None),
        ({"items": INT, "maxItems": 2}, "List of Int length 0..2", None),
        ({"items": INT, "contains": {"const": 1}}, "List of Int", "contains"),
        (
            {"additionalProperties": INT, "minProperties": 1},
            "Map of Int length 1..",
            None,
        ),
        ({"type": "array", "prefixItems": [INT, TEXT]}, "List of IntOrText", None),
        ({"oneOf": [TEXT, {**record(a=INT), "title": "Tag"}]}, "TextOrTag", None),
        ({"type": ["string", "integer"]}, "IntOrText", None),
        ({"oneOf": [list_of(TEXT), list_of(INT)]}, "List of TextOrInt", None),
        ({"type": "object"}, "Map of Json", None),
        ({}, "Json", None),
        ({"anyOf": [INT, {}]}, "Json", None),
        ({"allOf": [INT, TEXT]}, "Json", "two types at once"),
        ({"type": "int"}, "Json", "`int` is not a JSON type"),
        ({**INT, "minimum": "1"}, "Json", "malformed"),
        ({"$ref": "https://shop.example/a.json#/A"}, "Json", "never fetched"),
        (ref("Missing"), "Json", "refers to nothing"),
        (ref("Thing/properties/x"), "Json", "defined as itself"),
        (ref("Thing"), "Optional of Thing default none(Thing)", "it holds itself"),
    ],
)
def test_a_schema_has_its_type(tmp_path, schema, declared, note):
    result = imported(tmp_path, record("x", x=schema))
    assert block(result, "type Thing") == [f"x is {declared}"]
    assert len(result.notes) == bool(note)
    for reported in result.notes:
        assert reported.startswith("Thing: x: ") and note in reported
        assert reported.removeprefix("Thing: ") in result.source


def test_a_default_is_described_and_left_to_the_server(tmp_path):
    result = imported(tmp_path, record(n={**INT, "default": 7, "description": "Size."}))
    line = 'n is Optional of Int description "Size. (default 7)" default none(Int)'
    assert line in result.source


def test_all_of_merges_fields_even_where_they_recur(tmp_path):
    child = {"allOf": [ref("Base"), record("id", next=ref("Thing"), name=TEXT)]}
    result = imported(tmp_path, child, Base=record(id=INT, next=ref("Base")))
    assert block(result, "type Thing") == [
        "id is Int",
        "next is Optional of Thing default none(Thing)",
        "name is Optional of Text default none(Text)",
    ]


def test_one_way_fields_split_each_type_that_reaches_them(tmp_path):
    user = record(
        "age", "pin", age={**INT, "readOnly": True}, pin={**INT, "writeOnly": True}
    )
    thing = record("user", "tag", user=ref("User"), tag=ref("Tag"))
    result = imported(
        tmp_path, thing, ways="sent received", User=user, Tag=record("a", a=INT)
    )
    assert block(result, "type Thing") == ["user is User", "tag is Tag"]
    assert block(result, "type ThingInput") == ["user is UserInput", "tag is Tag"]
    assert block(result, "type User") == ["age is Int"]
    assert block(result, "type UserInput") == ["pin is Int"]


def test_a_required_read_only_id_can_still_be_sent(tmp_path):
    made = {**TEXT, "readOnly": True}
    result = imported(tmp_path, record("id", "made", id=made, made=made))
    assert block(result, "type Thing") == ["id is Optional of Text default none(Text)"]
    assert [note.rpartition(" is ")[2] for note in result.notes] == [
        "optional",
        "left out",
    ]


@pytest.mark.parametrize("example, fields", [({}, ["n"]), ({"id": "7"}, ["id", "n"])])
def test_another_read_only_id_is_sent_only_if_an_example_is(tmp_path, example, fields):
    thing = record(id={**TEXT, "readOnly": True}, n=INT) | {"example": example}
    lines = block(imported(tmp_path, thing), "type Thing")
    assert [line.split()[0] for line in lines] == fields


@pytest.mark.parametrize(
    "schema",
    [
        {
            "oneOf": [
                {"const": 0, "title": "OPEN_ROOM"},
                {"const": 1, "title": "Direct"},
            ]
        },
        {"enum": [0, 1], "x-enum-varnames": ["OpenRoom", "Direct"]},
    ],
)
def test_numbered_values_go_by_their_titles(tmp_path, schema):
    result = imported(tmp_path, {**INT, **schema})
    assert block(result, "enum Thing") == ["open_room  # 0", "direct  # 1"]


@pytest.mark.parametrize(
    "schema, declared",
    [
        ({**TEXT, "maxLength": 2, "pattern": "^a$"}, "Text"),
        ({"enum": ["a", "b"]}, "ThingXOrUnlisted"),
        ({"const": "a"}, "Text"),
        ({"items": TEXT}, "Json"),
        ({"items": [TEXT, INT]}, "Json"),
    ],
)
def test_a_reply_has_no_type_that_a_server_could_outgrow(tmp_path, schema, declared):
    result = imported(tmp_path, record("x", x=schema), ways="received")
    assert block(result, "type Thing") == [f"x is {declared}"]


def test_an_example_overrules_the_schema_of_a_reply(tmp_path):
    when = {**TEXT, "format": "date-time"}
    thing = record(*"abcdef", a=INT, b=INT, c=INT, d=when, e=INT, f=when)
    example = {"a": "1", "c": None, "d": "last week", "e": [], "f": "2024-03-01T09:30Z"}
    result = imported(tmp_path, thing, ways="received", reply={"example": example})
    assert block(result, "type Thing") == [
        *("a is Int", "b is Optional of Int", "c is Optional of Int"),
        *("d is Text", "e is Json", "f is Timestamp"),
    ]
    assert [note.split(": ")[1] for note in result.notes] == list("bcde")


CAT = record("kind", kind={"const": "cat"}, lives=INT)
DOG = record("kind", kind={"const": "dog"})
PETS = {"oneOf": [ref("Cat"), ref("Dog")]}
HEIR = {"allOf": [ref("Thing"), record(lives=INT)]}
TAGGED = {"propertyName": "kind", "mapping": {"cat": "Cat", "dog": ref("Dog")["$ref"]}}


@pytest.mark.parametrize(
    "thing, cat, dog",
    [
        (PETS, CAT, DOG),
        ({**PETS, "discriminator": TAGGED}, record(lives=INT), record(kind=TEXT)),
        ({**record(kind=TEXT), "discriminator": TAGGED}, HEIR, HEIR),
        ({**record(kind=TEXT), **PETS, "discriminator": TAGGED}, HEIR, HEIR),
    ],
)
def test_a_field_that_tells_records_apart_is_their_unions_key(
    tmp_path, thing, cat, dog
):
    result = imported(tmp_path, thing, Cat=cat, Dog=dog)
    assert block(result, "union Thing by kind") == ['Cat as "cat"', 'Dog as "dog"']
    assert block(result, "type Cat") == ["lives is Optional of Int default none(Int)"]


def test_a_record_that_also_stands_alone_keeps_its_tag(tmp_path):
    result = imported(tmp_path, record(a=PETS, b=ref("Dog")), Cat=CAT, Dog=DOG)
    assert block(result, "union CatOrDog") == ["Cat", "Dog"]
    assert block(result, "type Dog") == ["kind is DogKind default DogKind.dog"]


def test_a_cycle_with_a_way_out_stays_required(tmp_path):
    link = record("to", to={"oneOf": [ref("Thing"), ref("Dog")]})
    result = imported(tmp_path, record("link", link=ref("Link")), Link=link, Dog=DOG)
    assert (block(result, "type Thing"), result.notes) == (["link is Link"], [])


def test_alternatives_that_multiply_are_cut_short(tmp_path):
    choices = [{"oneOf": [record(**{f"{c}{n}": INT}) for c in "ab"]} for n in range(40)]
    [note] = imported(tmp_path, record(x={"allOf": choices})).notes
    assert "over 2,000 alternatives" in note


@pytest.mark.parametrize(
    "pattern", ["b", "^a|c$", "^(a|b)$", r"^\d\w?$", r"^[\d|]\$", ""]
)
def test_a_pattern_is_searched_for_as_in_json_schema(pattern):
    for text in map("".join, itertools.product(["", *"abc1\u0663|$\n"], repeat=3)):
        found = re.search(re.sub(r"(?<!\\)\$", r"\\Z", pattern), text, re.ASCII)
        assert bool(re.fullmatch(patterns.whole(pattern), text)) == bool(found), text


def test_a_field_that_looks_like_a_credential_is_reported(tmp_path):
    result = imported(tmp_path, record(clientSecret=TEXT, page_token=TEXT))
    assert [note.split(": ")[1] for note in result.notes] == ["client_secret"]


def test_a_credential_in_a_reply_is_hidden_from_models(tmp_path):
    schema = record("token", clientSecret=TEXT, token=TEXT)
    secret, token = block(imported(tmp_path, schema, ways="received"), "type Thing")
    assert "hidden" in secret and "hidden" not in token


@pytest.mark.parametrize(
    "schema, member",
    [
        # `Unlisted` is an object too, and could not be told from the Map.
        ({"oneOf": [{"enum": ["a", "b"]}, {"type": "object"}]}, "Text"),
        # Both alternatives are the one record.
        (record(a={"oneOf": [ref("Part"), ref("Part")]}), "a is Optional of Part"),
        # Each merging of the two `items` once made another union, without end.
        (
            {
                **list_of({"minLength": 1}),
                "type": ["array", "string"],
                "oneOf": [list_of(ref("Thing")), TEXT],
            },
            "List of",
        ),
    ],
)
def test_a_tangled_reply_has_a_type(tmp_path, schema, member):
    result = imported(tmp_path, schema, ways="received", Part=record(n=INT))
    assert member in block(result, "(?:type|union) Thing")[0]


def test_a_type_that_is_named_like_its_tool_says_which_it_is(tmp_path):
    source = imported(tmp_path, record(a=ref("Put")), Put=record(n=INT)).source
    assert "tool Put\n" in source and "type PutInput\n" in source


def test_names_are_readable_and_distinct(tmp_path):
    wires = ["userID", "user_id", "+1", "-1", "at<", "名前", "", "true", "café"]
    result = imported(tmp_path, record(*wires, **dict.fromkeys(wires, INT)))
    assert [line.split()[0] for line in block(result, "type Thing")] == [
        *("user_id_2", "user_id", "plus_1", "minus_1", "at_lt"),
        *("field", "field_2", "true_", "cafe"),
    ]


def test_a_long_chain_of_records_and_an_endless_list_are_no_trouble(tmp_path):
    chain = {f"T{n}": record(next=ref(f"T{n + 1}")) for n in range(1200)}
    result = imported(tmp_path, ref("T0"), **chain, T1200={"items": ref("T1200")})
    assert result.source.count("\ntype T") == 1200
    assert "nest too deeply" in result.notes[0]
