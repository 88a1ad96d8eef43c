"""Following and steering jobs, in real Chromium against real daemons."""

import json
import re
from contextlib import closing

from playwright.async_api import expect

from tests.conftest import need_sandbox
from tests.dashboard.conftest import FIXED_PORT
from tests.rig.browser import button, submit
from tests.rig.lan import wait_for
from tests.rig.scripted import FOREVER, Reply, fenced, in_turn
from tests.solver.test_cascade import RIGHT, TEST, wrong

TASK = "Write add(a, b)"
NEVER = Reply("never", delay=FOREVER)
MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"


def status(page):
    return page.locator("#job .facts .badge")


async def test_an_escalation_is_shown_down_to_the_text_that_left(lan_cluster, visit):
    secret = "ghp_" + "Zq7Xw2Lk9Rt4" * 3
    laptop, gpu = lan_cluster.add("laptop", wrong(), api=FIXED_PORT), lan_cluster.add("gpu", None, in_turn(RIGHT))
    lan_cluster.form(gpu, laptop)
    page = (await visit(laptop)).page
    await expect(page.get_by_role("list", name="Coordinators")).to_contain_text("gpu")
    await submit(page, f"{TASK}. My token is {secret}", TEST)

    await expect(page.locator(".verdict")).to_contain_text("Verified. 1 of 1 check passed in this node's sandbox")
    outcomes = ["wrong answer"] * 3 + ["peer reports a pass", "passed"]
    await expect(page.locator("[data-kind=attempted] .badge")).to_have_text(outcomes)
    await expect(page.locator(".failure").first).to_contain_text("returned 100, expected 5")
    await expect(page.locator("[data-kind=escalated]")).to_be_visible()
    await expect(page.locator(".result .token-keyword")).to_have_text(["def", "return"])
    await expect(page.locator(".chart figcaption strong")).to_have_text(["100%", "0%", *[re.compile(r"\d")] * 2])

    sent_by = page.url.partition("=")[2]
    await page.get_by_role("link", name="Exact text").click()
    await page.reload()
    sent = page.locator("[data-kind=sent]")
    await expect(sent.get_by_role("group", name="task.text")).to_have_text(f"{TASK}. My token is __SECRET_1__")
    assert secret not in await sent.text_content()

    await button(page, "Download receipt").click()
    warning = laptop.cli("jobs", "receipt", sent_by).stderr.removeprefix("warning: ").strip()
    assert "1 secret" in warning
    await expect(page.locator("#job > .warn")).to_contain_text(warning)
    async with page.expect_download() as downloading:
        await button(page, "Download anyway").click()
    assert laptop.cli("verify", str(await (await downloading.value).path())).returncode == 0


async def test_a_job_is_cancelled_and_retried_and_is_not_called_verified_without_checks(laptop, visit):
    node = laptop(lambda prompt: NEVER)
    page = (await visit(node)).page
    await submit(page, TASK)
    await expect(status(page)).to_have_text("Running")
    await expect(page.locator(".lane-own")).to_contain_text("1 of 1 busy")
    wait_for(lambda: node.model.generations, "the model to be asked", 90)
    await button(page, "Cancel").click()
    await expect(status(page)).to_have_text("Cancelled")
    wait_for(lambda: node.model.generations[0].cancelled, "the model to be stopped", 90)

    node.model.script = in_turn(RIGHT)
    await button(page, "Retry").click()
    await expect(status(page)).to_have_text("Ran, no checks")
    await expect(page.locator("[data-kind=finished] .badge")).to_have_text(["Cancelled", "Ran, no checks"])


async def test_the_page_recovers_from_a_restart_and_keeps_what_was_typed(laptop, visit):
    node = laptop(in_turn(fenced("def add(a, b): return 0"), NEVER))
    opened = await visit(node)
    page, opened.expected_errors = opened.page, ("net::ERR_",)
    await submit(page, TASK, TEST)
    await expect(page.locator("[data-kind=attempted]")).to_have_count(1)
    await page.locator("#task").fill("half a thou")

    node.kill()
    await expect(page.locator("#connection")).to_have_text("Reconnecting")
    await expect(page.locator("#offline")).to_be_visible()
    node.model.script = in_turn(RIGHT)
    node.start()
    await expect(status(page)).to_have_text("Verified")
    await expect(page.locator("#connection")).to_have_text("Live")
    await expect(page.locator("[data-kind=finished]")).to_have_count(1)
    shown = await page.locator(".timeline > li").evaluate_all("items => items.map(item => Number(item.dataset.seq))")
    assert shown == sorted(set(shown))
    await expect(page.locator("[data-kind=submitted]")).to_have_count(1)
    await expect(page.locator("#task")).to_be_focused()
    await expect(page.locator("#task")).to_have_value("half a thou")


async def test_markup_from_a_user_a_model_and_a_peer_stays_text(lan_cluster, visit):
    laptop = lan_cluster.add("laptop", in_turn(fenced(f"def add(a, b): return {MARKUP!r}")), api=FIXED_PORT)
    peer = lan_cluster.add(
        "peer", None, in_turn(fenced(f"def add(a, b): return a + b  # {MARKUP}")), node={"name": MARKUP}
    )
    peer.name = MARKUP
    lan_cluster.form(laptop, peer)
    page = (await visit(laptop)).page
    await submit(page, f"{TASK} {MARKUP}", TEST)
    await expect(page.locator("[data-kind=finished]")).to_contain_text("Verified")
    await page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
    places = ["#job-title", "#job-list", "#mesh-nodes", "#outbound", ".result pre", ".failure", "[data-kind=sent] pre"]
    for place in places:
        await expect(page.locator(place).first).to_contain_text(MARKUP)
    await expect(page.locator("main img, main b")).to_have_count(0)


async def test_a_broken_check_is_refused_and_the_draft_is_kept(laptop, visit):
    opened = await visit(laptop(in_turn(RIGHT)))
    page, opened.expected_errors = opened.page, ("status of 400",)
    await submit(page, TASK, "assert add(2,")
    await expect(page.locator("#composer-problem")).to_be_visible()
    await expect(page.locator("#task")).to_have_value(TASK)
    await expect(page.locator("#job-list")).to_contain_text("No jobs yet")


async def test_a_batch_lists_its_tasks(laptop, visit, tmp_path):
    node = laptop(in_turn(RIGHT))
    page = (await visit(node)).page
    lines = [json.dumps({"id": name, "task": f"{TASK} {name}", "tests": [TEST]}) for name in ("one", "two")]
    (tmp_path / "tasks.jsonl").write_text("\n".join(lines))
    node.cli("batch", str(tmp_path / "tasks.jsonl"))
    await page.get_by_role("link", name="2 of 2 tasks ended").click()
    await expect(page.locator("#job .job-row .badge")).to_have_text(["Verified"] * 2)
    await page.locator("#job .job-row").first.click()
    await expect(page.get_by_role("link", name="part of a batch")).to_be_visible()


async def test_older_jobs_can_be_reached(laptop, visit):
    node = laptop(lambda prompt: NEVER)
    for number in range(33):
        with closing(node.jobs("", {"task": f"{TASK} {number}"})) as submitted:
            job = json.load(submitted)
        node.jobs(f"/{job['id']}/cancel", {}).close()
    page = (await visit(node)).page
    await expect(page.get_by_role("list", name="In progress")).to_have_count(0)
    await button(page, "Show older jobs").click()
    await expect(page.locator("#job-list .job-row")).to_have_count(33)


async def test_dead_jobs_come_first_and_raise_an_alert_and_a_retry_from_elsewhere_is_seen(lan_cluster, visit):
    node = lan_cluster.add("laptop", in_turn(RIGHT), api=FIXED_PORT, jobs={"tries": 2})
    node.model.close()
    page = (await visit(node.start())).page
    for _ in range(3):
        node.jobs("", {"task": TASK, "tests": [TEST]}).close()
    dead = page.get_by_role("list", name="Needs attention").get_by_role("link")
    await expect(dead).to_have_count(3)
    await expect(page.locator("#alerts")).to_contain_text("Repeated error")
    await dead.first.click()
    await expect(page.locator(".result")).to_contain_text("Nothing answers")

    node.model.start()
    node.cli("jobs", "retry", page.url.split("=")[1])
    await expect(page.locator("[data-kind=finished] .badge")).to_have_text(["Dead", "Verified"])
    await expect(page.locator("#job-list h3")).to_have_text(["Needs attention", "Recent"])


async def test_the_javascript_example_can_be_verified(laptop, visit):
    await need_sandbox("javascript")
    code = "function clock(seconds) { return new Date(seconds * 1000).toISOString().slice(11, 19); }"
    page = (await visit(laptop(in_turn(fenced(code, "javascript"))))).page
    await page.get_by_label("Language").select_option("javascript")
    await button(page, "Use an example").click()
    await button(page, "Solve").click()
    await expect(page.locator(".verdict")).to_contain_text("Verified. 2 of 2 checks")
    async with page.expect_download():  # it holds no secret, so there is no warning
        await button(page, "Download receipt").click()
    await button(page, "Edit as new").click()
    await expect(page.locator("#checks")).to_have_value(re.compile("3725"))
