"""`tbc view`, and its page in a real Chromium."""

import asyncio
import itertools
from pathlib import Path

import pytest
import pytest_asyncio

from tbc.commands import main
from tests.postgres import server
from tests.view.browser import browser, serious_faults
from tests.view.projects import company
from tests.view.runs import MARKUP, SHOP, Shop, served

__all__ = ["browser"]
pytestmark = pytest.mark.asyncio(loop_scope="module")
BOXES = "nodes => nodes.map(node => node.getBoundingClientRect().toJSON())"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("shop.tb").write_text(SHOP, "utf-8")


async def view(*arguments):
    return await asyncio.to_thread(main, ["view", "-o", "page.html", *arguments])


@pytest_asyncio.fixture(loop_scope="module")
async def opened(browser):
    """Opens the page. Any error, or request for something else, fails the test."""
    page, problems = await browser.new_page(), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda r: r.url.endswith("page.html") or problems.append(r.url))

    async def open_page(*arguments):
        assert await view(*arguments) == 0
        await page.goto(Path("page.html").resolve().as_uri())
        return page

    yield open_page
    await page.close()
    assert problems == []


async def rows_of(page):
    """Each row's words and its time."""
    found = await page.locator(".row").evaluate_all("""rows => rows.map(row => [
            [...row.querySelector('.what').children].map(part => part.textContent),
            row.querySelector('.took').textContent,
        ])""")
    return [(" ".join(filter(None, what)), took) for what, took in found]


async def is_in_sight(locator):
    return await locator.evaluate("""node => {
            const {x, y, width, height} = node.getBoundingClientRect();
            const middle = [x + Math.min(width / 2, 60), y + Math.min(height / 2, 12)];
            return node.contains(document.elementFromPoint(...middle));
        }""")


async def test_a_hundred_declarations(opened):
    Path("company.tb").write_text(company(10), "utf-8")
    page = await opened("company.tb")
    nodes = page.locator(".node:not(.off)")
    boxes = await nodes.evaluate_all(BOXES)
    assert len(boxes) == 103
    for a, b in itertools.combinations(boxes, 2):
        assert abs(a["x"] - b["x"]) >= a["width"] or abs(a["y"] - b["y"]) >= a["height"]

    await page.fill("#search", "key_1")
    lit = await page.locator(".node:not(.dim) .name").all_text_contents()
    assert {"KEY_1", "Charge4", "Lead4", "Nightly7"} < set(lit)
    assert not {"KEY_0", "Lead3", "Erase4"} & set(lit)
    for name in ("Notify2", "Erase9", "Charge5"):
        await page.fill("#search", name)
        assert await is_in_sight(page.locator(f"[data-id='company.{name}']"))
    await page.fill("#search", "bill3")
    await page.press("#search", "Enter")
    assert set(await nodes.locator(".name").all_text_contents()) == {
        *("Nightly3", "Serve3", "Lead3", "Bill3", "Helper3", "Charge3", "KEY_0")
    }
    assert await page.inner_text(".line.chosen") == "skill Bill3"
    await page.click("[data-id='company.Charge3']")
    assert await page.locator("#details .card > .yes").count() == 4
    await page.keyboard.press("Escape")
    assert await nodes.count() == 103


async def test_pan_zoom_and_theme(opened):
    page = await opened("shop.tb")
    node = page.locator("[data-id='shop.Clerk']")
    before = await node.bounding_box()
    await page.mouse.move(before["x"] + 9, before["y"] + 9)
    await page.mouse.down()
    await page.mouse.move(before["x"] + 59, before["y"] + 9, steps=3)
    await page.mouse.up()
    assert (await node.bounding_box())["x"] == pytest.approx(before["x"] + 50, abs=2)
    assert await page.locator(".node.chosen").count() == 0
    await page.click("#zoom-in")
    assert (await node.bounding_box())["width"] > before["width"] * 1.2
    colour = "getComputedStyle(document.body).backgroundColor"
    light = await page.evaluate(colour)
    await page.click("#theme")
    assert await page.evaluate(colour) != light


async def test_the_graph_shows_terms_deciders_and_nevers(opened):
    page = await opened("shop.tb")
    labels = await page.locator(".node title").all_text_contents()
    assert {
        "tool Pay, cents: model/source, check, gate",
        "tool LookUp, customer: host",
        "never Order.card, reaches model",
        "never LookUp, reaches Rate",
    } < set(labels)
    assert await page.locator(".edge.forbids").count() == 2
    assert await page.locator(".edge text").all_text_contents() == ["pin"]
    await page.click("[data-id='shop.Clerk']")
    details = await page.inner_text("#details")
    for words in ('customer as label("customer")', "the model of Clerk", "cents < 900"):
        assert words in details
    assert "never Order.card reaches model" in details
    await page.click("text=cents < 900")
    assert "check cents < 900" in await page.inner_text(".line.chosen")


@pytest.mark.parametrize("run", ["r", "r.json"])
async def test_timeline(opened, run):
    await served()
    page = await opened("shop.tb", "--run", run)
    rows = page.locator(".row")
    assert await rows.locator(".fold + .tag").all_text_contents() == [
        *("strategy", "show", "agent", "turn", "decision", "tool", "turn", "refusal"),
        *("turn", "decision", "tool", "wait", "turn", "decision"),
    ]
    assert "440 tok" in await rows.first.text_content()
    assert f"by {MARKUP}" in await rows.nth(11).text_content()
    assert await page.locator(".run-notice").count() == 0
    for row, line in [(1, "show"), (2, "Clerk()"), (10, "tool Pay")]:
        await rows.nth(row).click()
        assert (await page.inner_text(".line.chosen")).strip() == line

    await rows.nth(1).click()
    assert MARKUP in await page.inner_text(".row-details")
    assert await rows.nth(7).locator("b").text_content() == MARKUP
    assert "a customer's order" not in Path("page.html").read_text("utf-8")
    await page.click("[data-id='shop.LookUp']")
    assert MARKUP in await page.inner_text("#details")
    assert await page.locator("img").count() == 0
    assert await page.title() == "tbc view"


async def test_a_request_from_open_to_resumed(opened):
    async def wait():
        return (await rows_of(await opened("shop.tb", "--run", "r")))[7]

    async with Shop() as shop:
        await shop.start("settle")
        assert await wait() == ("wait approve open role finance", "")
        shop.clock.advance(21.6)
        await shop.approve(by="ann", comment="Fine.")
        decided = "wait approve approved role finance, by ann, “Fine.”"
        assert await wait() == (f"{decided}, not yet resumed", "21.6 s")
        shop.clock.advance(23.4)
        await shop.runtime.resume(shop.code.settle, "r")
    page = await opened("shop.tb", "--run", "r")
    assert await rows_of(page) == [
        ("strategy Settle", "51.0 s"),
        ("skill Careful", "4.0 s"),
        ("skill Price failed BusinessError", "2.0 s"),
        ("tool Rate", "2.0 s"),
        ("caught on failure business", ""),
        ("tool Note", "2.0 s"),
        ("tool Pay", "47.0 s"),
        (decided, "21.6 s"),
    ]
    await page.locator(".row").nth(2).click()
    assert "does not hold this message" in await page.inner_text(".row-details")
    await page.locator(".row").nth(7).click()
    assert "23.4 s after the decision" in await page.inner_text(".row-details")


async def test_a_cancelled_run_on_changed_sources(opened):
    async with Shop() as shop:
        await shop.start("settle")
        await shop.runtime.cancel("r")
    Path("shop.tb").write_text(SHOP.replace("< 900", "< 800"), "utf-8")
    page = await opened("shop.tb", "--run", "r")
    assert (await page.locator(".run-notice").last.inner_text()).endswith(": shop.Pay")
    assert [what for what, _ in await rows_of(page)][-2:] == [
        "tool Pay cancelled",
        "wait approve cancelled role finance",
    ]


async def test_moved_lines_are_noticed():
    await served()
    for text, is_moved in (SHOP, False), (f"# A new line.\n{SHOP}", True):
        Path("shop.tb").write_text(text, "utf-8")
        assert await view("shop.tb", "--run", "r") == 0
        assert ('"changed":[]' not in Path("page.html").read_text("utf-8")) == is_moved


async def test_a_run_in_postgres(opened):
    dsn = server.shared().new_dsn()
    async with Shop(dsn=dsn) as shop:
        await shop.start("settle")
    page = await opened("shop.tb", "--run", "r", "--store", dsn)
    assert (await rows_of(page))[-1] == ("wait approve open role finance", "")


async def test_a_retry_keeps_the_failed_attempts(opened):
    async with Shop() as shop:
        shop.down = {2}
        await shop.start("quote", skus=[1, 2])
        shop.clock.advance(600)
        with pytest.raises(shop.rt.HandlerError):
            await shop.runtime.resume(shop.code.quote, "r", retry=True)
        shop.clock.advance(600)
        shop.down = set()
        await shop.runtime.resume(shop.code.quote, "r", retry=True)
    *start, first, second, third = await rows_of(await opened("shop.tb", "--run", "r"))
    assert start == [
        ("strategy Quote retried", "8.0 s"),
        ("parallel Price 2 items", "8.0 s"),
        ("skill Price · item 1", "2.0 s"),
        ("tool Rate", "2.0 s"),
        ("skill Price · item 2 retried", "6.0 s"),
    ]
    for number, (what, took) in enumerate([first, second], 1):
        assert what.startswith(f"tool Rate failed attempt {number}")
        assert ("the rates are down" in what, took) == (True, "2.0 s")
    assert third == ("tool Rate attempt 3", "2.0 s")


async def test_a_long_run_folds_filters_and_jumps_to_its_failure(opened):
    async with Shop() as shop:
        await shop.start("quote", skus=[*range(1, 150), 0])
    page = await opened("shop.tb", "--run", "r")
    notice = await page.inner_text(".run-notice")
    assert "BusinessError: Item 0 is free." in notice
    assert "shop.tb:49 check rate > 0" in " ".join(notice.split())
    assert await page.inner_text("[role=status]") == "152 of 302 rows"
    await page.fill(".run-tools input", "item 14")
    assert await page.locator(".row").count() == 2 + 11
    await page.click("text=Fold all")
    await page.click("text=Jump to failure")
    chosen = page.locator("[aria-selected]")
    assert "item 150" in await chosen.inner_text()
    assert await is_in_sight(chosen)
    assert "check rate > 0" in await page.inner_text(".line.chosen")
    await page.click("text=Unfold all")
    assert await page.locator(".row").count() == 302


async def test_by_keyboard_alone(opened):
    await served()
    page = await opened("shop.tb", "--run", "r")
    press, focused = page.keyboard.press, "document.activeElement.dataset.id"
    await press("Escape")
    visited = []
    for _ in range(3 + await page.locator(".node").count() + 1):
        await press("Tab")
        if name := await page.evaluate(focused):
            visited.append(name)
            assert await is_in_sight(page.locator(":focus"))
    assert len(set(visited)) == await page.locator(".node").count()
    await press("Shift+Tab")
    await press("Space")
    assert await page.get_attribute(".node.chosen", "data-id") == visited[-1]
    await press("/")
    await press("Shift+Tab")
    await press("Enter")  # on "Skip to the timeline"
    while not await page.locator(".rows:focus").count():
        await press("Tab")
    for key in ("ArrowDown", "ArrowDown", "ArrowLeft"):
        await press(key)
    assert await page.locator(".row").count() == 3
    for key in ("ArrowRight", "End", "ArrowUp", "ArrowUp"):
        await press(key)
    assert f"by {MARKUP}" in await page.inner_text(".row-details")


@pytest.mark.parametrize(("width", "scheme"), [(1400, "dark"), (390, "light")])
async def test_axe_finds_nothing_serious(opened, width, scheme):
    await served()
    page = await opened("shop.tb", "--run", "r")
    await page.set_viewport_size({"width": width, "height": 800})
    await page.emulate_media(color_scheme=scheme)
    await page.locator(".row").nth(11).click()
    assert await serious_faults(page) == []


async def test_on_a_phone_nothing_is_cut_or_out_of_sight(opened):
    await served()
    page = await opened("shop.tb", "--run", "r")
    await page.set_viewport_size({"width": 390, "height": 800})
    cut = (
        "all => all.filter(x => x.scrollWidth > x.clientWidth).map(x => x.textContent)"
    )
    assert await page.locator("html, .what, .what > *").evaluate_all(cut) == []
    await page.locator(".row").nth(2).click()
    assert await is_in_sight(page.locator(".row-details"))
    await page.locator(".node.chosen").click()
    assert await is_in_sight(page.locator("#details h2"))


async def test_the_policy_stops_any_other_script(browser):
    assert await view("shop.tb") == 0
    path = Path("page.html")
    path.write_bytes(path.read_bytes() + b"<script>document.title = 'ran'</script>")
    page = await browser.new_page()
    await page.goto(path.resolve().as_uri())
    assert await page.title() == "tbc view"
    await page.close()


async def test_nothing_to_draw(opened):
    Path("empty.tb").write_text("module empty\n", "utf-8")
    assert await (await opened("empty.tb")).inner_text(".line.chosen") == "module empty"


async def test_the_same_sources_give_the_same_page():
    Path("company.tb").write_text(company(10), "utf-8")
    pages = set()
    for _ in range(3):
        assert await view("company.tb") == 0
        pages.add(Path("page.html").read_bytes())
    assert len(pages) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--run", "r2"], "r2"),
        (["--run", "r", "--store", "none.sqlite"], "none.sqlite"),
        (["--run", "r", "--store", "shop.tb"], "shop.tb"),
        (["--run", "shop.tb"], "not an exported run"),
        (["-o", "shop.tb"], "must be an .html file"),
    ],
)
async def test_bad_input(capsys, arguments, message):
    await served()
    assert await view("shop.tb", *arguments) == 2
    assert message in capsys.readouterr().err
    assert Path("shop.tb").read_text("utf-8") == SHOP
    assert not Path("page.html").exists()
