import re
import signal

import pytest
from playwright.async_api import expect

from tests.conversation.conftest import GUARDED, LENGTH, MORE_TESTS, TRIPLE, Coder
from tests.dashboard.conftest import FIXED_PORT
from tests.repo.conftest import CALC, GOAL
from tests.repo.conftest import repository as repository
from tests.rig.browser import button, cut_off
from tests.rig.scripted import fenced, in_turn

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"


async def say(page, text, expected):
    await page.locator("#message").fill(text)
    await page.keyboard.press("Enter")
    await expect(page.locator("#turns .told").last).to_contain_text(expected)


@pytest.mark.long
async def test_a_days_work_in_the_browser_across_a_restart(lan_cluster, repository, visit):
    coder = Coder({MARKUP: "talk"})
    repo = repository(CALC | {"more.py": TRIPLE + LENGTH, "tests/test_more.py": MORE_TESTS})
    box, laptop = lan_cluster.add("box", large=coder, api=FIXED_PORT), lan_cluster.add("laptop", api=FIXED_PORT)
    lan_cluster.form(box, laptop)
    opened = await visit(laptop, viewport={"width": 380, "height": 800})
    opened.expected_errors, page = ("ERR_",), opened.page
    await say(page, GOAL, "That needs a project")
    laptop.cli("projects", "add", str(repo.folder), "--name", "shop", "--python", repo.python)
    await expect(page.locator("#project")).to_have_text("Project: shop")
    coder.may_write = False
    await say(page, GOAL, "Started job")
    await expect(page.locator("#activity")).to_contain_text("working")
    await say(page, "status", "has run for")
    await say(page, "make test_triple pass", "behind 1 more")
    laptop.signal(signal.SIGTERM)
    laptop.process.wait()
    coder.may_write = True
    laptop.start()
    results = page.locator("#turns .notified")
    await expect(results).to_contain_text([f"is verified: {GOAL}", "is verified: make test_triple pass"])
    await expect(results.first).to_contain_text("return a + b")
    await say(page, "also make test_empty pass", "to go on from job")
    await results.nth(2).get_by_role("button", name="Take the change").click()
    await expect(page.locator("#turns .told").last).to_contain_text("The change is now in")
    assert (repo.folder / "more.py").read_text() == TRIPLE.replace("2", "3") + "\n\n" + GUARDED
    await say(page, MARKUP, f"You said: {MARKUP}")
    assert await page.locator("#turns img, #turns b").count() == 0 and await cut_off(page) == []
    await page.reload()
    await expect(page.locator("#turns .told").last).to_contain_text(MARKUP)
    in_terminal = re.findall(r"^(?:you|edgecoder).*?: (.*)", laptop.cli("chat", "--history", "99").stdout, re.M)
    in_page = await page.locator("#turns > li > p.prose").all_inner_texts()
    assert [text.split("\n")[0] for text in in_page] == in_terminal
    await expect(page.locator("#insights")).to_contain_text("3 of 3, with 3 verified")
    usage = (await visit(box)).page.locator("#usage tbody tr").first
    await expect(usage).to_contain_text("laptop")
    await expect(usage.locator("td").nth(2)).to_have_text(str(len(box.model.generations)))


@pytest.mark.parametrize("effort", ["balanced"])
async def test_buttons_say_yes_and_settle_a_dispute(laptop, visit):
    task = "I need a function size(n). `assert size(2) == 2`"
    codes = in_turn(*map(fenced, ["def size(n):\n    return abs(n)\n", "def size(n):\n    return n\n"] * 5))
    page = (await visit(laptop(lambda prompt: '{"kind": "job"}' if "You sort" in prompt else codes(prompt)))).page
    await say(page, task, "Shall I start a job")
    await button(page, "Yes").click()
    await expect(page.locator("#message")).to_be_focused()
    await page.locator("#turns .dispute button").nth(1).click()
    await expect(page.locator("#turns .notified").nth(1)).to_contain_text("2 of 2 checks passed")
