from playwright.async_api import expect

from tests.repo.conftest import repository, run  # noqa: F401
from tests.repo.test_goals import SOUND, writer
from tests.rig.browser import button


async def test_a_question_is_answered_and_the_diff_and_gates_are_shown(laptop, visit, repository):  # noqa: F811
    code = "def double(n):\n    return (n or 0) * 2  # <b>bold</b>"
    node = laptop(writer(["def test_double():\n    assert double(None) == 0"], code))
    asked = run(node, repository(SOUND), "fix", "fix double")
    page = (await visit(node)).page
    await page.get_by_role("link", name="fix double").first.click()
    await page.get_by_label("What should double do differently?").fill("double(None) should be 0")
    await button(page, "Answer").click()

    await expect(page.locator(".verdict")).to_contain_text("your own tests do not prove it", timeout=90_000)
    await expect(page.locator(".result")).to_contain_text(f"edgecoder/{asked['id'][:12]}")
    await expect(page.locator(".result .token-added", has_text="<b>bold</b>")).to_be_visible()
    await expect(page.locator(".result").get_by_role("row", name="suite")).to_contain_text("3 pass")
    await expect(page.locator("[data-kind=gated] .role").first).to_have_text("evaluator")
    await expect(page.locator(".result")).to_contain_text(f"edgecoder jobs push {asked['id'][:12]}")
    await page.get_by_text("Its output").first.click()
    await expect(page.locator("[data-kind=logged]").first).to_contain_text("2 passed")
