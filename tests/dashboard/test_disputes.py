"""Settling a dispute with a click, in real Chromium."""

import pytest
from playwright.async_api import expect

from tests.dashboard.conftest import FIXED_PORT
from tests.disputes.conftest import asked
from tests.jobs.helpers import listed
from tests.release import work
from tests.release.sample_home import as_released, restore
from tests.rig.browser import button, submit
from tests.rig.scripted import fenced, in_turn

MARKUP = "<img src=x><b>b</b>"
PLAIN = "def sign(n):\n    return '+' if n > 0 else '-'\n"
MARKED_UP = f"def sign(n):\n    return '+' if n > 0 else '{MARKUP}'\n"


async def test_a_click_on_an_outcome_starts_a_job_that_links_back(lan_cluster, visit):
    node = lan_cluster.add("laptop", in_turn(fenced(MARKED_UP)), in_turn(fenced(PLAIN)), api=FIXED_PORT).start()
    page = (await visit(node)).page
    await page.get_by_label("Effort").select_option("thorough")
    await submit(page, "Write sign(n)", "assert sign(4) == '+'")
    await expect(page.locator(".agreement")).to_contain_text("pass the checks, but differ on other inputs")
    await expect(page.locator("[data-kind=escalated] strong").first).to_have_text("Asked for a second opinion")
    first, before = listed(node)[0]["result"], asked(node)
    choices = page.locator(".dispute").first.get_by_role("button")
    await expect(choices).to_have_text(first["agreement"]["disputes"][0]["outcomes"])
    await expect(choices.filter(has_text=MARKUP)).to_have_count(1)
    await expect(page.locator("#job :is(img, b)")).to_have_count(0)
    await expect(page.locator("#job-list .job-row")).to_contain_text("disputed")

    await choices.nth(1).click()
    await expect(page.locator(".verdict")).to_contain_text("2 of 2 checks passed")
    second = listed(node)[0]
    assert (second["origin"], second["result"]["follows"], asked(node)) == ("dashboard", first["id"], before)
    assert {first["code"], second["result"]["code"]} == {PLAIN, MARKED_UP}
    await page.get_by_role("link", name=f"continues {first['id'][:12]}").click()
    await expect(page.locator(".verdict")).to_contain_text("1 of 1 check passed")


async def test_a_result_from_the_release_opens_with_no_agreement(lan_cluster, visit):
    node = restore(lan_cluster.add("laptop", work.small, work.large))
    config = node.home / "config.toml"
    config.write_text(config.read_text().replace("[api]\nport = 0", "[api]\nport = 4304"))
    page = (await visit(node.start())).page
    await page.goto(f"{node.url}/dashboard/#job={as_released('ids')['escalated']}")
    await expect(page.locator(".verdict")).to_contain_text("Verified")
    await expect(button(page, "Download receipt")).to_be_visible()
    await expect(page.locator(".agreement")).to_have_count(0)


@pytest.fixture
def effort():
    return None
