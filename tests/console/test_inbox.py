"""The inbox, in Chromium."""

from base64 import b64decode
from decimal import Decimal

import pytest
from playwright.async_api import expect

from tests.console.support import (
    IMAGE,
    button,
    invoice,
    is_usable,
    payables,
    runtime,
    sees,
    tab_to,
)
from tests.server.support import token

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def test_an_invoice_is_read_corrected_and_approved_by_keyboard(company, visitors):
    asked = await company.request(payables.pay_invoice, **invoice())
    company.clock.advance(7200)
    page = await visitors.stranger(company.url)
    keys = page.keyboard
    await expect(page.get_by_label("Access token")).to_be_focused()
    await keys.type("not a token\n")
    await sees(page, "That token is not recognised")
    await is_usable(page)
    await keys.insert_text(f" {token('ana')} ")
    await keys.press("Enter")
    await sees(page, "12,480.50", "2 hours ago", "due in 2 days", "0 of 2 approved")

    await tab_to(page, page.get_by_role("link", name="Invoice from Northwind"))
    await keys.press("Enter")
    await sees(page, "1 Feb 2027", "2 Jan 2027, 10:30 CET", "30 days", "bank transfer")
    await expect(page.get_by_role("row").last).to_have_text(
        "Delivery and fitting 1 1,692.50", use_inner_text=True
    )
    image = page.get_by_role("img", name="stamp.gif")
    await image.scroll_into_view_if_needed()
    await expect(image).to_have_js_property("naturalWidth", 1)

    await tab_to(page, button(page, "Correct amount"))
    await keys.press("Enter")
    amount, send = page.get_by_label("Corrected amount"), page.locator(
        "[value=approve]"
    )
    for typed, words in [
        ("12,480", "Write 12480 or 12.480: the comma could mean either."),
        ("1.005", "places"),
        ("60 000", "No payment may be over 50,000."),
    ]:
        await keys.press("Control+a")
        await keys.type(f"{typed}\n")
        await tab_to(page, send)
        await keys.press("Enter")
        await expect(amount).to_be_focused()
        await expect(page.locator(".field", has=amount)).to_contain_text(words)
    await is_usable(page)
    await keys.press("Control+a")
    await keys.type("11.980,50\n")
    assert (await company.rt.store.request(asked.id)).state == "open"
    await tab_to(page, button(page, "Approve with corrections"))
    await keys.press("Enter")
    await sees(page, "You corrected and approved this", "11,980.50")
    await expect(page.locator(".banner")).to_be_focused()
    await expect(page.locator(".requests")).to_contain_text("You approved")

    second = await visitors.signed_in("ben", company.url, {"request": asked.id})
    await second.get_by_role("link", name="what this run now waits for").click()
    await sees(second, "Approvals: 1 of 2", "ana approved", "11,980.50")
    await button(second, "Approve").click()
    await company.reached(asked.run_id, "done")
    assert company.paid == [("Northwind Supply", "11980.50")]
    await sees(page, "All clear")


async def test_an_error_deep_in_a_correction_stands_at_its_field(company, visitors):
    asked = await company.request(payables.pay_invoice, **invoice())
    page = await visitors.signed_in("ana", company.url, {"request": asked.id})
    await button(page, "Correct lines").click()
    await button(page, "Remove item 1 of Corrected lines").click()
    await button(page, "Add an item to Corrected lines").click()
    await page.get_by_label("Item", exact=True).last.fill("Pallets")
    await page.get_by_label("Price").last.fill("5")
    await (quantity := page.get_by_label("Quantity").last).fill("0")
    await button(page, "Correct vendor account").click()
    await page.get_by_label("Corrected vendor account").fill("GB29 6016\n")
    await page.get_by_label("Comment or reason").fill("New bank")

    # Another's approval arrives meanwhile, and takes nothing that was typed.
    await company.post("decide", asked.id, "ben", decision="approve", comment="Fine")
    await sees(page, "ben approved", "“Fine”")
    await button(page, "Approve with corrections").click()
    await expect(quantity).to_have_attribute("aria-invalid", "true")
    await expect(page.locator("[aria-invalid]")).to_have_count(1)
    await quantity.fill("2")
    await button(page, "Approve with corrections").click()
    await sees(page, "You corrected")
    settled = (await company.rt.store.request(asked.id)).settlement
    assert settled.text == "New bank"
    assert settled.value == {
        "vendor.account": "GB29 6016",
        "lines": [
            {"item": "Delivery and fitting", "quantity": 1, "price": "1692.50"},
            {"item": "Pallets", "quantity": 2, "price": "5"},
        ],
    }


async def test_it_keeps_up_and_says_who_got_there_first(company, visitors):
    page = await visitors.signed_in("ana", company.url)
    await sees(page, "All clear")
    first, second, third, fourth = [await company.claim(f"{n}.00") for n in range(1, 5)]
    await expect(page).to_have_title("(4) Inbox")

    await page.get_by_role("link", name="1.00").click()
    await button(page, "Reject").click()
    await sees(page, "Say why you reject it.")
    await page.keyboard.type("No receipt")
    await button(page, "Reject").click()
    await sees(page, "You rejected this")
    assert (
        "No receipt" in (await company.reached(first.run_id, "stopped")).error.message
    )

    async def ben_is_quicker(route):
        await company.post(
            "decide", second.id, "ben", decision="reject", comment="Twice"
        )
        await route.continue_()

    await button(page, "Next request").click()
    await page.route("**/api/decide*", ben_is_quicker, times=1)
    await button(page, "Approve").click()
    await sees(page, "Someone got there first: ben rejected this", "“Twice”")
    await sees(page, "Your decision was not recorded.")
    await expect(button(page, "Approve")).to_have_count(0)
    await is_usable(page)

    await page.get_by_role("link", name="3.00").click()
    await button(page, "Approve").wait_for()
    await company.post("operate", third.run_id, "oncall", action="cancel", commits=0)
    await sees(page, "This request was withdrawn")
    await page.get_by_role("link", name="4.00").click()
    await sees(page, "due in")
    company.clock.advance(fourth.deadline.timestamp() - company.clock.now())
    await sees(page, "This request has expired", "All clear")
    assert company.paid == []


async def test_a_typed_answer_on_a_phone(company, visitors):
    asked = await company.request(payables.agree_plan)
    phone = {"viewport": {"width": 375, "height": 700}, "has_touch": True}
    page = await visitors.signed_in("cy", company.url, **phone)
    await page.get_by_role("link", name="How should Northwind").tap()
    await expect(page.locator(".requests")).to_be_hidden()
    await button(page, "Send answer").tap()
    await expect(page.get_by_label("First due")).to_be_focused()
    await page.get_by_label("First due").fill("2027-03-01")
    for amount in ("1,000.10", "0,5"):
        await button(page, "Add an item to Instalments").tap()
        await page.keyboard.type(amount)
    await page.get_by_label("Urgent").select_option("No")
    await page.get_by_label("Reference").fill("9007199254740993")
    await button(page, "Add an item to Codes").tap()
    await page.keyboard.type("cost centre")
    await page.get_by_label("Value").fill("7")
    await page.get_by_label("Call at").fill("2027-03-01T09:15")
    await page.get_by_label("Kind of Proof").select_option("Given")
    await page.locator("[type=file]").set_input_files(
        {"name": IMAGE.name, "mimeType": IMAGE.media_type, "buffer": IMAGE.data}
    )
    await page.get_by_label("Last").fill("42")
    await button(page, "Send answer").tap()
    await expect(page.get_by_label("Last")).to_have_attribute("aria-invalid", "true")
    await is_usable(page)
    await page.get_by_label("Kind of Refund to").select_option("Voucher")
    await page.get_by_label("Code", exact=True).fill("V-1")
    await button(page, "Send answer").tap()
    await sees(page, "You answered this", "9007199254740993", "1,000.10", "stamp.gif")
    answer = (await company.reached(asked.run_id, "done")).result
    assert b64decode(answer.pop("proof")["data"]) == IMAGE.data
    assert answer == {
        "first_due": "2027-03-01",
        "instalments": ["1000.10", "0.5"],
        "urgent": False,
        "refund_to": {"_type": "Voucher", "code": "V-1"},
        "reference": 9007199254740993,
        "codes": {"cost centre": 7},
        "call_at": "2027-03-01T08:15:00Z",
    }


async def test_a_customers_text_stays_text(company, visitors):
    markup = "<img src=x onerror=alert(1)><b>bold</b>"
    drawing = b"<svg xmlns='http://www.w3.org/2000/svg'><script>alert(1)</script></svg>"
    arguments = invoice(
        vendor=payables.Vendor(name=markup, account="DE89"),
        amount=Decimal("-12345678901234567.10"),
        note="\u200f\U000e0041pay \u202e4321" + "x" * 300,
        lines=[payables.Line(item=markup, quantity=1, price=Decimal(1))] * 150,
        scans=[runtime.File(name=markup, media_type="image/svg+xml", data=drawing)],
    )
    run = {"id": "../a b?c#d/<e>"}
    asked = await company.request(payables.pay_invoice, run=run, **arguments)
    page = await visitors.signed_in("ana", company.url, {"request": asked.id})
    await sees(page, f"Invoice from {markup}", "901,234,567.10")
    await sees(page, "⟨U+200F⟩⟨U+E0041⟩pay ⟨U+202E⟩4321")
    await is_usable(page)
    await button(page, "Show all 150 items").click()
    await expect(page.locator("tbody tr")).to_have_count(150)
    await expect(page.locator("main").locator("img, iframe, b")).to_have_count(0)
    async with page.expect_download() as download:
        await page.get_by_role("link", name="Download").click()
    assert (await (await download.value).path()).read_bytes() == drawing
    await page.get_by_role("link", name=run["id"]).click()
    await sees(page, f"Run {run['id']}", "Waiting for someone in finance")


async def test_a_long_inbox_has_pages_and_a_link_answers_a_question(company, visitors):
    for number in range(26):
        await company.claim(employee=f"Person {number}")
    page = await visitors.signed_in("ana", company.url)
    await sees(page, "25+ waiting")
    await button(page, "Next page").click()
    await expect(page.locator(".requests .line")).to_have_text(["Person 25"])
    await button(page, "Previous page").click()
    await expect(page.locator(".requests li")).to_have_count(25)
    await button(page, "Sign out").click()
    await page.get_by_label("Access token").wait_for()
    assert await page.context.cookies() == []

    asked = await company.request(payables.clarify, question="Which office?")
    page = await visitors.signed_in("dee", company.url, {"request": asked.id})
    await page.get_by_role("textbox").fill("Leeds")
    await button(page, "Send answer").click()
    assert (await company.reached(asked.run_id, "done")).result == "Leeds"


async def test_a_file_that_is_left_alone_is_kept_exactly(company, visitors):
    wrong = runtime.File(name="other.csv", media_type="text/csv", data=b"a,b")
    asked = await company.request(payables.pay_invoice, **invoice(scans=[wrong, IMAGE]))
    page = await visitors.signed_in("ana", company.url, {"request": asked.id})
    await button(page, "Correct scans").click()
    await button(page, "Remove item 1 of Corrected scans").click()
    await button(page, "Approve with corrections").click()
    await sees(page, "You corrected")
    settled = (await company.rt.store.request(asked.id)).settlement
    assert settled.value == {"scans": asked.context["scans"][1:]}


async def test_a_review_outlasts_a_lost_connection(company, visitors):
    asked = await company.request(payables.review_order, lines=invoice()["lines"])
    page = await visitors.signed_in("cy", company.url, {"request": asked.id})
    await expect(page.locator("tbody tr")).to_have_count(2)
    await page.get_by_label("Comment or reason").fill("As quoted")
    await page.context.set_offline(True)
    await button(page, "Approve").click()
    await sees(page, "The server cannot be reached.")
    await expect(page.locator("#trouble")).to_contain_text("Trying again")
    await page.context.set_offline(False)
    await expect(page.locator("#trouble")).to_be_hidden()
    await button(page, "Approve").click()
    run = await company.reached(asked.run_id, "done")
    assert run.requests[0].settlement.text == "As quoted"
