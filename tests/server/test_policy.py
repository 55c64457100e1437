"""Business types, edits, several approvers and typed answers, over HTTP."""

import jsonschema
import openapi_spec_validator
import pytest

from tests.server.claiming import (
    CLAIM,
    CLAIM_AS_WRITTEN,
    STORES,
    claims,
    runtime,
    server,
)
from tests.server.support import SECRET, until

JSON = {"Content-Type": "application/json"}
on_each_store = pytest.mark.parametrize("office", STORES, indirect=True)


@on_each_store
async def test_each_type_goes_in_and_comes_out_exactly(office):
    async with office.serving() as client:
        body = f'{{"claim": {CLAIM}}}'
        sent = await client.send("POST", "/echo", headers=JSON, data=body)
        run = await client.run(sent.data["run_id"])
        assert run["arguments"] == {"claim": CLAIM_AS_WRITTEN, "copies": 2}
        assert run["result"] == CLAIM_AS_WRITTEN
        assert list(run["result"]["notes"]) == ["b", "a"]
        body = '{"data": {"amount": 12.50}}'
        sent = await client.send("POST", "/payment", headers=JSON, data=body)
        assert (await client.run(sent.data["run_id"]))["result"] == "paid 12.50"


async def test_constraints_are_refused_by_field_and_described(office):
    async with office.serving() as client:
        described = (await client.get("/openapi.json")).data
        openapi_spec_validator.validate(described)
        content = described["paths"]["/echo"]["post"]["requestBody"]["content"]
        schema = content["application/json"]["schema"]
        assert schema["properties"]["copies"]["default"] == 2
        jsonschema.validate({"claim": CLAIM_AS_WRITTEN}, schema)
        for changes, copies, field in [
            ({}, 0, "copies"),
            ({"amount": "1.005"}, 1, "claim.amount"),
            ({"at": "2027-01-04T09:00:00"}, 1, "claim.at"),
            ({"paid": {"last": "4242"}}, 1, "claim.paid"),
        ]:
            body = {"claim": CLAIM_AS_WRITTEN | changes, "copies": copies}
            reply = await client.post("/echo", body)
            assert reply.status == 422
            assert reply.data["field"].startswith(field)


@on_each_store
async def test_an_edit_is_checked_and_two_people_approve_exactly_it(office):
    async with office.serving() as client:
        run_id = await client.fire("/settle", {"amount": "90.00"}, "ana")
        approve = f"{await client.request_of(run_id)}/approve"
        assert (await client.post(approve, {}, "ana")).data["state"] == "open"
        assert (await client.post(approve, {}, "ana")).status == 409
        for edits, words in [
            ({"amount": "1.005"}, "places"),
            ({"amount": 101}, "That is too much."),
            ({"other": 1}, "cannot be edited"),
        ]:
            reply = await client.post(approve, {"edits": edits}, "ben")
            assert (reply.status, reply.data["field"]) == (422, "edits")
            assert words in reply.data["error"]
        body = '{"edits": {"amount": 19.00}}'
        assert (
            await client.send("POST", approve, "ben", JSON, data=body)
        ).status == 200
        assert (
            await client.send("POST", approve, "ben", JSON, data=body)
        ).status == 409

        async def asked_again():
            waiting = (await client.get(f"/runs/{run_id}")).data["requests"]
            return [r for r in waiting if r["summary"] == "Refund 19.00"]

        (again,) = await until(asked_again)
        assert [approval["by"] for approval in again["approvals"]] == ["ben"]
        last = await client.post(f"/requests/{again['id']}/approve", {}, "ana")
        assert last.data["state"] == "settled"
        await client.run(run_id)
    assert office.paid == ["19.00"]


@on_each_store
async def test_a_typed_answer_comes_from_the_one_who_was_asked(office):
    async with office.serving() as client:
        run_id = await client.fire("/haggle", {}, "ana")
        answer = f"{await client.request_of(run_id)}/answer"
        assert (await client.post(answer, {"value": []}, "ben")).status == 403
        for body in ({"value": ["x"]}, {"text": "1"}, {"text": "1", "value": []}):
            assert (await client.post(answer, body, "ana")).status == 422
        await client.send("POST", answer, "ana", JSON, data='{"value": [1.50, "2"]}')
        assert (await client.run(run_id))["result"] == ["1.50", "2"]


async def test_a_label_that_the_entry_reads_comes_from_the_sender(office):
    async with office.serving() as client:
        run_id = await client.fire("/tenant", {}, "ana")
        assert (await client.run(run_id))["result"] == "acme"
        refused = await client.post("/tenant", {}, "shop")
        assert refused.status == 403
        assert "'shop' lacks the label tenant" in refused.data["error"]
    with pytest.raises(runtime.SetupError, match="add it to that webhook's labels"):
        async with office.serving(webhooks=[server.Webhook(claims.ON_TENANT, SECRET)]):
            pass
