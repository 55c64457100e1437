"""Which `.tb` type each JSON Schema gets, and what is reported about it."""

import re

import pytest

from tests.importers.harness import description, import_openapi, json_of

TEXT, INT = {"type": "string"}, {"type": "integer"}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def record(*required, **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def imported(folder, schema, **schemas):
    """An operation that takes and gives `schema`, under the name Thing."""
    both = json_of(ref("Thing"))
    operation = {"operationId": "put", "requestBody": both, "responses": {"200": both}}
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
        ({**TEXT, "pattern": "^a", "minLength": 1}, "Text", "minLength, pattern"),
        ({**TEXT, "format": "date"}, "Date", None),
        ({**TEXT, "format": "date-time"}, "Text", "not checked: format"),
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
        ({**INT, "minimum": 5, "maximum": 1}, "Int", "minimum, maximum"),
        ({**INT, "multipleOf": 5, "format": "int64"}, "Int", "not checked: multipleOf"),
        ({"type": "number", "minimum": 1e-7}, "Float min 0.0000001", None),
        ({"type": "number", "exclusiveMinimum": 0}, "Float min 0", "exclusiveMinimum"),
        ({"allOf": [{**INT, "minimum": 1}, {"minimum": 3}]}, "Int min 3", None),
        ({"allOf": [INT, {"type": "number"}]}, "Int", None),
        ({"oneOf": [INT, {"type": "number"}]}, "Float", None),
        ({"anyOf": [TEXT, {"enum": ["a"]}]}, "Text", "not checked: anyOf"),
        ({"oneOf": [{"const": "a"}, {"const": "b"}]}, "ThingX", None),
        ({"enum": ["a", None]}, "Optional of ThingX", None),
        ({"const": True}, "Boolean", "not checked: enum"),
        ({"items": INT, "maxItems": 2}, "List of Int length 0..2", None),
        (
            {"items": {**INT, "minimum": 1}},
            "List of Int",
            "each item: not checked: minimum",
        ),
        ({"items": INT, "uniqueItems": True}, "List of Int", "uniqueItems"),
        ({"additionalProperties": INT}, "List of ThingXEntry", None),
        ({"type": "array", "prefixItems": [INT, TEXT]}, "Text", "it is a tuple"),
        ({"oneOf": [TEXT, record(a=INT)]}, "Text", "it is a union"),
        ({"type": ["string", "integer"]}, "Text", "it is a union"),
        ({"type": "object"}, "Text", "no declared fields"),
        ({}, "Text", "it may be anything"),
        ({"allOf": [INT, TEXT]}, "Text", "two types at once"),
        ({"type": "file"}, "Text", "`file` is not a JSON type"),
        ({**INT, "minimum": "1"}, "Text", "malformed"),
        ({"$ref": "other.json#/A"}, "Text", "never fetched"),
        (ref("Missing"), "Text", "refers to nothing"),
        (ref("Thing/properties/x"), "Text", "defined as itself"),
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
        "id", "pin", id={**INT, "readOnly": True}, pin={**INT, "writeOnly": True}
    )
    thing = record("user", "tag", user=ref("User"), tag=ref("Tag"))
    result = imported(tmp_path, thing, User=user, Tag=record("a", a=INT))
    assert block(result, "type Thing") == ["user is User", "tag is Tag"]
    assert block(result, "type ThingInput") == ["user is UserInput", "tag is Tag"]
    assert block(result, "type User") == ["id is Int"]
    assert block(result, "type UserInput") == ["pin is Int"]


def test_further_fields_are_reported(tmp_path):
    result = imported(tmp_path, {**record(a=INT), "additionalProperties": TEXT})
    assert result.notes == [
        "Thing: fields allowed by additionalProperties are left out"
    ]


def test_a_field_that_looks_like_a_credential_is_reported(tmp_path):
    result = imported(tmp_path, record(clientSecret=TEXT, page_token=TEXT))
    assert [note.split(": ")[1] for note in result.notes] == ["client_secret"]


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
