"""The pages for those on call, in Chromium."""

from decimal import Decimal

import pytest
from playwright.async_api import expect

from tests.console.support import (
    SOURCE,
    Company,
    button,
    desk,
    is_usable,
    payables,
    runtime,
    sees,
    tab_to,
)
from tests.packages import compile_tb
from tests.server.support import ACME, GLOBEX

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def has_status(page, status):
    await expect(page.locator(".run-summary .tag")).to_have_text(status)


async def test_runs_are_filtered_and_one_is_followed_live(
    company, visitors, monkeypatch
):
    monkeypatch.setattr(desk.module("runtime.server.console.runs"), "_EVENTS_A_READ", 1)
    done = await company.pay_now("done")
    waiting = await company.claim()
    theirs = await company.claim(run={"labels": GLOBEX})
    page = await visitors.signed_in("oncall", company.url)
    listed = page.locator(".runs .id")
    await expect(listed).to_have_text([theirs.run_id, waiting.run_id, done.id])
    await is_usable(page)
    await page.get_by_label("Entry").select_option("payables.PayNow")
    await expect(listed).to_have_text([done.id])
    await page.get_by_label("Entry").select_option("")
    await page.get_by_label("Status").select_option("paused")
    await expect(listed).to_have_text([theirs.run_id, waiting.run_id])
    await tab_to(page, page.get_by_label("Label"))
    await page.keyboard.type("tenant\n")
    await sees(page, "Write a label as name=value")
    await page.keyboard.type("=acme\n")
    await expect(listed).to_have_text([waiting.run_id])
    await page.reload()
    await expect(listed).to_have_text([waiting.run_id])

    await tab_to(page, page.get_by_role("link", name=waiting.run_id))
    await page.keyboard.press("Enter")
    await has_status(page, "paused")
    company.open.clear()
    await company.post("decide", waiting.id, "ben", decision="approve", comment="Fair")
    await has_status(page, "running")
    await sees(page, "by ben", "“Fair”")
    company.open.set()
    await has_status(page, "done")
    await sees(page, "TX-1")
    await expect(page.get_by_role("treeitem")).to_have_count(3)
    await page.go_back()
    await sees(page, "None matches these filters.")


async def test_an_unknown_call_is_supplied_by_keyboard(company, visitors):
    company.troubles = [ConnectionResetError("the bank hung up")]
    run = await company.pay_now("unknown")
    page = await visitors.signed_in("oncall", company.url, {"run": run.id})
    await sees(page, "Did “Transfer” go through?", "the bank hung up", "Contoso")
    await tab_to(page, page.get_by_label("Reference"))
    await page.keyboard.type("TX-9")
    await page.keyboard.press("Tab")
    await page.keyboard.type("0.305\n")
    await expect(page.get_by_label("Fee")).to_have_attribute("aria-invalid", "true")
    await is_usable(page)
    await page.keyboard.press("Backspace")
    await page.keyboard.press("Enter")
    await has_status(page, "done")
    result = (await company.rt.store.run(run.id)).result
    assert (result, company.paid) == ({"reference": "TX-9", "fee": "0.30"}, [])


async def test_a_call_and_a_failure_are_retried_and_a_run_cancelled(company, visitors):
    company.troubles = [OSError("no route"), runtime.BusinessError("Account closed.")]
    run = await company.pay_now("unknown")
    page = await visitors.signed_in("oncall", company.url, {"run": run.id})
    await button(page, "Retry the call").click()
    await expect(button(page, "Go back")).to_be_focused()
    await is_usable(page)
    await page.keyboard.press("Escape")
    assert len(company.troubles) == 1
    await button(page, "Retry the call").click()
    await button(page, "Call again").click()
    await has_status(page, "failed")
    await sees(page, "Account closed.", "payables.tb:")
    await button(page, "Retry").click()
    await has_status(page, "done")
    await sees(page, "attempt 3")
    assert company.paid == [("Contoso", "900")]

    waiting = await company.claim()
    await page.goto(f"{company.url}?run={waiting.run_id}")
    await button(page, "Cancel run").click()
    await button(page, "Cancel the run").click()
    await has_status(page, "cancelled")
    await expect(button(page, "Cancel run")).to_be_hidden()


async def test_a_held_run_says_why(tmp_path, visitors):
    path = str(tmp_path / "runs.db")
    async with Company(path).runtime() as rt:
        with pytest.raises(runtime.Paused) as paused:
            await payables.reimburse(
                rt.for_run(labels=ACME), employee="employee-12", amount=Decimal(5)
            )
    [asked] = paused.value.requests
    changed = SOURCE.replace('role as "finance"', 'role as "treasury"')
    async with Company(
        path, compile_tb(changed, features=["server"])
    ).serving() as later:
        await later.post("decide", asked.id, "ana", decision="approve")
        held = await later.reached(asked.run_id, "held")
        page = await visitors.signed_in("oncall", later.url)
        await sees(page, held.reason)
        await page.get_by_role("link", name=held.id).click()
        await sees(page, "This run is held", held.reason)
        assert (await later.get("run", id=held.id)).data["run"]["reason"] is None
        await page.close()
