from playwright.async_api import expect

from tests.conftest import need_program
from tests.dashboard.conftest import FIXED_PORT
from tests.dashboard.test_jobs import MARKUP
from tests.jobs.helpers import listed
from tests.repo.agent_rig import MEND, shell
from tests.repo.conftest import APPROVAL, GOAL, repository, run  # noqa: F401
from tests.repo.test_goals import SOUND, writer
from tests.rig.browser import button
from tests.rig.scripted import Reply, in_turn


async def test_a_question_is_answered_and_the_diff_and_gates_are_shown(laptop, visit, repository):  # noqa: F811
    code = "def double(n):\n    return (n or 0) * 2  # <b>bold</b>"
    node = laptop(writer(["def test_double():\n    assert double(None) == 0"], code))
    asked = run(node, repository(SOUND), "fix", "fix double")
    page = (await visit(node, permissions=["clipboard-read", "clipboard-write"])).page
    await page.get_by_role("link", name="fix double").first.click()
    answer = page.get_by_label("What should double do differently?")
    await answer.fill("make it better")
    await button(page, "Answer").click()
    await expect(page.locator(".result")).to_contain_text("still too little")
    await expect(button(page, "Retry")).to_have_count(0)
    await answer.fill("double(None) should be 0")
    await page.reload()
    await expect(answer).to_have_value("double(None) should be 0")
    await button(page, "Answer").press("Enter")
    await expect(page.locator("#job-title")).to_be_focused()

    await expect(page.locator(".verdict")).to_contain_text("your own tests do not prove it", timeout=90_000)
    await expect(page.locator(".result")).to_contain_text(f"edgecoder/{asked['id'][:12]}")
    await expect(page.locator(".result .token-added", has_text="<b>bold</b>")).to_be_visible()
    await expect(page.locator(".result").get_by_role("row", name="suite")).to_contain_text("3 pass")
    await expect(page.locator("[data-kind=gated] .role").first).to_have_text("evaluator")
    await expect(page.locator(".result")).to_contain_text(f"edgecoder jobs push {asked['id'][:12]}")
    await page.get_by_text("Its output").first.click()
    await expect(page.locator("[data-kind=logged]").first).to_contain_text("2 passed")
    await button(page, "Copy: To take it").click()
    await expect(button(page, "Copy: To take it")).to_have_text("Copied")
    assert await page.evaluate("navigator.clipboard.readText()") == listed(node)[0]["result"]["take"]
    await page.evaluate("window.board = navigator.clipboard; delete Navigator.prototype.clipboard")  # as without TLS
    await button(page, "Copy: To push it").click()
    assert await page.evaluate("board.readText()") == f"edgecoder jobs push {asked['id'][:12]}"


async def test_the_steps_of_the_built_in_agent_and_of_an_outside_one(lan_cluster, visit, repository):  # noqa: F811
    need_program("bwrap")
    steps = in_turn(Reply(f"I will look. {MARKUP}", calls=(shell("echo seen"), MEND)), "Mended add.")
    node = lan_cluster.add(
        "laptop", None, lambda text: APPROVAL if "code reviewer" in text else steps(text), api=FIXED_PORT
    )
    repo = repository()
    built_in = run(node.start(), repo, "fix", GOAL, "--agent", "builtin")
    command = f"printf 'reading\\n{MARKUP}\\n' >> \"$EDGECODER_STATUS_FILE\"; sed -i 's/a - b/a + b/' calc.py"
    outside = run(node, repo, "fix", GOAL, "--agent-cmd", command)

    page = (await visit(node)).page
    await page.goto(f"{node.url}/dashboard/#job={built_in['id']}")
    await expect(page.locator("[data-kind=stepped] strong")).to_have_text(["Step 1", "Step 2"])
    step = page.locator("[data-kind=stepped]").first
    await expect(step).to_contain_text(f"I will look. {MARKUP}")
    await expect(step.locator("summary")).to_have_text(["run echo seen", "edit_file calc.py"])
    await expect(page.locator(".timeline").get_by_text("edit_file calc.py")).to_have_count(1)
    await step.get_by_text("run echo seen").click()
    await expect(step.get_by_role("group", name="Result")).to_contain_text("seen")
    await expect(page.locator(".result")).to_contain_text("builtin says: Mended add.")

    await page.goto(f"{node.url}/dashboard/#job={outside['id']}")
    lines = page.get_by_role("list", name="Steps of command").get_by_role("listitem")
    await expect(lines).to_contain_text(["round 1", "reading", MARKUP])
    await expect(page.locator("main img, main b")).to_have_count(0)
