"""Business types, hidden fields and Files, as an MCP client sees them."""

import pytest
from mcp import Client

from tests.packages import compile_tb

desk = compile_tb(
    """
    module shop

    type Card
        last is Text
        number is Text hidden default "4242 4242"

    type Cash
        amount is Decimal

    type Secret
        pin is Text hidden

    type Folder
        within is List of Folder
        notes is Map of Json
        lock is Optional of Secret hidden

    type Safe
        pin is Text
        boxes is Map of Secret

    union Payment
        Card
        Cash

    strategy Same
        takes paid as Payment
        takes copies as Int min 1 default 2
        gives Payment
        do
            give paid

    strategy Both
        takes files as List of File
        gives List of File
        do
            give files

    strategy Browse
        takes folder as Folder
        do
            give

    strategy Unlock
        takes safe as Safe
        do
            give
    """,
    features=["mcp"],
)
shop, mcp_server = desk.module("shop"), desk.module("runtime.mcp").mcp_server


def client():
    return Client(mcp_server(desk.runtime.Runtime(), [shop.same, shop.both]))


async def test_a_union_keeps_its_tag_and_a_hidden_field_stays_hidden():
    card = {"_type": "Card", "last": "42"}
    async with client() as session:
        same, _ = (await session.list_tools()).tools
        assert same.input_schema["properties"]["copies"]["default"] == 2
        assert "number" not in same.model_dump_json()
        for paid in (card, {"_type": "Cash", "amount": "12.50"}):
            result = await session.call_tool("Same", {"paid": paid})
            assert result.structured_content == {"result": paid}
            assert "4242" not in result.model_dump_json()
        for wrong in ({"paid": card | {"number": "1"}}, {"paid": card, "copies": 0}):
            assert (await session.call_tool("Same", wrong)).is_error


async def test_files_stand_beside_the_result():
    named = [
        {"name": "a.png", "media_type": "image/png"},
        {"name": "b c.pdf", "media_type": "application/pdf"},
    ]
    async with client() as session:
        files = [file | {"data": "aGk="} for file in named]
        result = await session.call_tool("Both", {"files": files})
    assert result.structured_content == {"result": named}
    _, image, document = result.content
    assert (image.data, document.resource.blob) == ("aGk=", "aGk=")


def test_only_a_strategy_that_no_client_could_call_is_refused():
    mcp_server(desk.runtime.Runtime(), [shop.browse])
    with pytest.raises(desk.runtime.SetupError, match="hidden field pin"):
        mcp_server(desk.runtime.Runtime(), [shop.unlock])
