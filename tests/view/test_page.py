"""`tbc view`, and its page in a real Chromium."""

import asyncio
import itertools
from pathlib import Path

import pytest
import pytest_asyncio
from playwright.async_api import async_playwright

from tbc.commands import main
from tests.components import program
from tests.packages import compile_tb
from tests.view.projects import FALLBACK, MARKUP, SHOP, company

pytestmark = pytest.mark.asyncio(loop_scope="module")
OFFLINE = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
BOXES = "nodes => nodes.map(node => node.getBoundingClientRect().toJSON())"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("shop.tb").write_text(SHOP.lstrip(), "utf-8")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    chromium = program("chromium", "apt-get install chromium")
    async with async_playwright() as driver:
        yield await driver.chromium.launch(executable_path=chromium, args=OFFLINE)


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


async def record(*, finish):
    """Run `r1`, paused for an approval and perhaps resumed."""
    desk = compile_tb(SHOP)
    code, rt, fake = desk.module("shop"), desk.runtime, desk.module("runtime.testing")
    moves = [fake.Call("LookUp"), fake.Call(MARKUP), fake.Call("Pay"), fake.Give()]
    Path(".tbc").mkdir()
    store = desk.module("runtime.sqlite").SqliteStore(".tbc/runs.sqlite")
    async with rt.Runtime(
        handlers=[
            code.LookUp.handler(lambda: "a customer's order"),
            code.Pay.handler(lambda: None),
        ],
        provider=fake.Scripted(moves, tokens={"input": 100, "output": 10}),
        store=store,
        trace_payloads=True,
    ) as runtime:
        with pytest.raises(rt.Paused) as paused:
            await code.serve(runtime.for_run(id="r1"))
        if finish:
            await runtime.decide(paused.value.requests[0].id, rt.Approve(by=MARKUP))
            await runtime.resume(code.serve, "r1")
        await store.export("r1", "r1.json")


async def test_a_hundred_declarations(opened):
    Path("company.tb").write_text(company(10), "utf-8")
    page = await opened("company.tb")
    nodes = page.locator(".node:not(.off)")
    boxes = await nodes.evaluate_all(BOXES)
    assert len(boxes) == 103
    for a, b in itertools.combinations(boxes, 2):
        assert abs(a["x"] - b["x"]) >= a["width"] or abs(a["y"] - b["y"]) >= a["height"]

    await page.fill("#search", "key_1")
    assert await page.locator(".node:not(.dim)").count() == 19
    await page.fill("#search", "bill3")
    await page.press("#search", "Enter")
    assert set(await nodes.locator(".name").all_text_contents()) == {
        *("Nightly3", "Serve3", "Lead3", "Bill3", "Helper3", "Charge3", "KEY_0")
    }
    assert await page.inner_text(".line.chosen") == "skill Bill3"
    await page.click("[data-id='company.Charge3']")
    assert await page.locator("#details .card .yes").count() == 4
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


@pytest.mark.parametrize("run", ["r1", "r1.json"])
async def test_timeline(opened, run):
    await record(finish=True)
    page = await opened("shop.tb", "--run", run)
    rows = page.locator(".row")
    assert await rows.locator(".tag:first-child").all_text_contents() == [
        *("strategy", "show", "agent", "turn", "decision", "tool", "turn", "refusal"),
        *("turn", "decision", "tool", "wait", "turn", "decision"),
    ]
    assert "440 tok" in await rows.first.text_content()
    assert f"approvedby {MARKUP}" in await rows.nth(11).text_content()
    assert await page.locator(".run-notice").count() == 0
    for row, line in [(1, "show"), (2, "Clerk"), (11, "tool Pay")]:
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


async def test_a_paused_run_on_changed_sources(opened):
    await record(finish=False)
    Path("shop.tb").write_text(SHOP.replace("gives Text", "gives Int"), "utf-8")
    page = await opened("shop.tb", "--run", "r1")
    assert (await page.inner_text(".run-notice")).endswith(": shop.LookUp")
    assert await page.locator(".row").last.locator(".tag.open").count() == 1


async def test_a_fallback_follows_all_that_failed(opened):
    Path("shop.tb").write_text(FALLBACK, "utf-8")
    desk = compile_tb(FALLBACK)
    code, rt = desk.module("shop"), desk.runtime
    store = desk.module("runtime.sqlite").SqliteStore("other.sqlite")
    handlers = [code.Risky.handler(lambda: 1 // 0), code.Safe.handler(lambda: None)]
    async with rt.Runtime(handlers=handlers, store=store) as runtime:
        await code.outer(runtime.for_run(id="r"))
    page = await opened("shop.tb", "--run", "r", "--store", "other.sqlite")
    titles = await page.locator(".row b").all_text_contents()
    assert titles == ["Outer", "Inner", "Risky", "on failure handler", "Safe"]
    assert await page.locator(".row .tag.failed").count() == 2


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
        (["--run", "r1", "--store", "none.sqlite"], "none.sqlite"),
        (["--run", "r1", "--store", "shop.tb"], "shop.tb"),
        (["--run", "shop.tb"], "not an exported run"),
        (["-o", "shop.tb"], "must be an .html file"),
    ],
)
async def test_bad_input(capsys, arguments, message):
    await record(finish=False)
    assert await view("shop.tb", *arguments) == 2
    assert message in capsys.readouterr().err
    assert Path("shop.tb").read_text("utf-8") == SHOP.lstrip()
    assert not Path("page.html").exists()
