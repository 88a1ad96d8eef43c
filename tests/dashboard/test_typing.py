"""What the user types and clicks is neither lost nor misread, in real Chromium."""

import json

from playwright.async_api import expect

from tests.dashboard.test_jobs import NEVER, TASK, status
from tests.jobs.helpers import kinds, listed, shown
from tests.rig.browser import button, submit


async def test_a_draft_is_kept_and_a_double_click_only_cancels(laptop, visit):
    node = laptop(lambda prompt: NEVER)
    opened = await visit(node)
    page, opened.expected_errors = opened.page, ("net::ERR_",)
    task, language = page.locator("#task"), page.get_by_label("Language")
    await submit(page, "Write a JavaScript function add(a, b)")
    await expect(button(page, "Edit as new")).to_be_visible()
    id = listed(node)[0]["id"]
    assert shown(node, id)["timeline"][0]["data"]["task"]["language"] == "javascript"

    box = await button(page, "Cancel").bounding_box()
    for x in (2, box["width"] / 2, box["width"] - 2):
        await page.mouse.click(box["x"] + x, box["y"] + box["height"] / 2)
        await expect(button(page, "Retry")).to_be_enabled()
    await expect(status(page)).to_have_text("Cancelled")

    await task.fill("half a thou")
    await page.locator("#checks").fill("assert gh")
    await page.reload()
    await page.goto("about:blank")
    await page.go_back()
    await expect(task).to_have_value("half a thou")
    for _ in range(2):
        await button(page, "Edit as new").click()
        await expect(language).to_have_value("javascript")
    await page.reload()
    await button(page, "Back to your draft").click()
    await expect(task).to_have_value("half a thou")
    await expect(page.locator("#checks")).to_have_value("assert gh")
    await expect(language).to_have_value("")
    await expect(button(page, "Back to your draft")).to_be_hidden()
    await button(page, "Edit as new").click()
    await button(page, "Solve").click()
    await expect(task).to_have_value("half a thou")
    assert "revived" not in kinds(shown(node, id))

    other = await page.context.new_page()
    await other.goto(f"{node.url}/dashboard/")
    await button(other, "Dark theme").click()
    await expect(page.locator("html")).to_have_css("color-scheme", "dark")
    await expect(button(page, "Dark theme")).to_have_attribute("aria-pressed", "true")
    await other.close()

    node.kill()
    await submit(page, TASK)
    await expect(page.locator("#composer-problem")).to_contain_text("The daemon did not answer")
    await page.get_by_label("Period", exact=True).select_option("hour")
    await expect(page.locator("#charts")).to_have_text("Waiting for the figures")
    node.start()
    await expect(page.locator("#composer-problem")).to_be_hidden()
    await expect(task).to_have_value(TASK)
    assert len(json.load(node.jobs(""))) == 2
