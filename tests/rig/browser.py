"""Real Chromium, inside a host's network namespace, and the dashboard as a user drives it."""

import json
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from playwright.async_api import Locator, Page, async_playwright, expect

from tests.rig.lan import Host
from tests.rig.node import Node

PATIENCE_MS = 90_000


def find_chromium() -> str | None:
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@asynccontextmanager
async def browser_page(host: Host, **options: Any) -> AsyncIterator[Page]:
    """Playwright's async API, since its sync one leaves a loop running that breaks pytest-asyncio."""
    with host.entered():  # the browser inherits the namespace from Playwright's driver
        playwright = await async_playwright().start()
    try:
        browser = await playwright.chromium.launch(executable_path=find_chromium(), args=["--disable-gpu"])
        context = await browser.new_context(**options)
        context.set_default_timeout(PATIENCE_MS)
        expect.set_options(timeout=PATIENCE_MS)
        yield await context.new_page()
        await browser.close()
    finally:
        await playwright.stop()


async def sign_in(page: Page, node: Node) -> str:
    url = str(json.loads(node.cli("dashboard", "--json", "--no-open").stdout)["url"])
    await page.goto(url)
    await expect(page.locator("#connection")).to_have_text("Live")
    return url


async def cut_off(page: Page) -> list[str]:
    """Return the text of whatever reaches beyond the window's side, or has to be scrolled sideways."""
    find = """() => [...document.querySelectorAll("main *")]
        .filter(each => each.checkVisibility() && !each.closest("thead, svg, .clip *"))
        .filter(each => each.getBoundingClientRect().right > screen.width
            || (each.scrollWidth > each.clientWidth + 1 && getComputedStyle(each).overflowX === "auto"))
        .map(each => each.textContent.slice(0, 60))"""
    return list(await page.evaluate(find))


def button(page: Page, name: str) -> Locator:
    return page.get_by_role("button", name=name, exact=True)


async def submit(page: Page, task: str, checks: str = "") -> None:
    await page.locator("#task").fill(task)
    await page.locator("#checks").fill(checks)
    await button(page, "Solve").click()
