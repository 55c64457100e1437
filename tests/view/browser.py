"""A real Chromium that reaches no network, and axe-core to judge a page in it."""

from shutil import which

import pytest_asyncio
from playwright.async_api import async_playwright

from tests.components import FOLDER, need, program

SHELL = "chromium-headless-shell"
OFFLINE = [
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
AXE = FOLDER / "axe" / "node_modules" / "axe-core" / "axe.min.js"


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    # The whole browser draws a window for each page, which takes five times as long.
    chromium = which(SHELL) or program("chromium", f"apt-get install {SHELL}")
    async with async_playwright() as driver:
        yield await driver.chromium.launch(executable_path=chromium, args=OFFLINE)


async def serious_faults(page):
    """Each rule that the page breaks badly, with where."""
    need(AXE.exists(), f"npm install --prefix {FOLDER / 'axe'} axe-core")
    if not await page.evaluate("'axe' in window"):
        await page.evaluate(AXE.read_text("utf-8"))
    return [
        (rule["id"], [(node["html"], node["failureSummary"]) for node in rule["nodes"]])
        for rule in await page.evaluate(
            "axe.run({resultTypes: ['violations']}).then(found => found.violations)"
        )
        if rule["impact"] in ("serious", "critical")
    ]
