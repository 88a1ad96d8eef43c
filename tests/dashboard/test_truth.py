"""What the page says of a ledger that was written beforehand, in real Chromium."""

import json

from playwright.async_api import expect

from tests.dashboard.conftest import FIXED_PORT
from tests.dashboard.test_jobs import MARKUP, status
from tests.jobs.history import DAY, HOUR, history_in, result_of
from tests.rig.browser import button, cut_off

DIFF = (
    "--- a/schema.sql\n+++ b/schema.sql\n@@ -7,2 +7,2 @@\n--- a comment\n+++ counter\n last\n"
    f"--- /dev/null\n+++ b/{MARKUP}.py\t\n@@ -0,0 +1 @@\n+{MARKUP}\n\\ No newline at end of file\n"
    "--- a/gone.py\n+++ /dev/null\n@@ -1 +0,0 @@\n-pass\n"
    "--- a/long.py\n+++ b/long.py\n@@ -0,0 +1,2000 @@\n" + "".join(f"+line {n}\n" for n in range(1, 2001))
)
FINDINGS = [
    {"path": "elsewhere.py", "line": None, "severity": "low", "text": MARKUP},
    {"path": "long.py", "line": 900, "severity": "high", "text": "This can divide by zero."}
    | {"proof": "shown", "test": f"assert mean([]) == 0  # {MARKUP}", "test_path": "test_mean.py", "failure": "Zero"},
]


def add_review(history):
    gates = [{"name": "suite", "status": "passed", "detail": "12 pass, as they did before the change"}]
    facts = {"verdict": "ran", "intent": "review", "diff": DIFF, "gates": gates, "scores": {}, "findings": FINDINGS}
    history.end(id := history.begin("HEAD", "review"), result_of(id, **facts))
    return id


async def test_the_figures_are_those_of_the_period_that_the_selector_names(lan_cluster, visit):
    node = lan_cluster.add("laptop", api=FIXED_PORT)
    with history_in(node.home) as history:
        now = history.at
        for age in (7 * DAY - 2 * HOUR, DAY - HOUR // 2):
            history.at = now - age
            history.solve(history.begin())
        history.at = now
        for _ in range(3):
            history.die(history.begin())
        history.tx.db.execute("DROP TABLE tallied")  # as in a ledger of the first release
    page = (await visit(node.start())).page
    period, rate = page.get_by_label("Period", exact=True), page.locator(".chart").first
    await expect(rate).to_contain_text("25%1 of 4 tasks")
    await period.select_option("week")
    await expect(rate).to_contain_text("40%2 of 5 tasks")
    await page.goto("about:blank")
    await page.go_back()
    await expect(period).to_have_value("week")
    await expect(rate).to_contain_text("2 of 5 tasks")

    attention = page.get_by_role("list", name="Needs attention").get_by_role("link")
    await expect(attention).to_have_count(3)
    await expect(page.locator("#job-list")).not_to_contain_text("escalated")
    await attention.first.click()
    await button(page, "Dismiss").click()
    await expect(attention).to_have_count(2)
    await expect(page.get_by_role("list", name="Recent")).to_contain_text("dismissed")
    await expect(button(page, "Retry")).to_be_enabled()


async def test_a_batch_and_what_it_sent_can_be_worked_through_on_a_phone(lan_cluster, visit):
    node = lan_cluster.add("laptop", api=FIXED_PORT)
    with history_in(node.home) as history:
        for number in range(70):
            history.send(id := history.begin(f"Write sent_{number}()"), "mini" if number % 2 else "gpu-box")
            history.solve(id)
        batch, review = history.batch(60, failing=range(5, 59, 9)), add_review(history)
    opened = await visit(node.start(), viewport={"width": 360, "height": 740}, is_mobile=True, has_touch=True)
    page, tasks = opened.page, opened.page.locator(".batch .job-row")
    await page.get_by_role("link", name="60 of 60 tasks ended, 6 failed").click()
    await expect(tasks.first).to_contain_text("case/5: def task_5(numbers: List[int]) -> int")
    await expect(tasks.locator(".badge")).to_have_text(["Failed"] * 6 + ["Verified"] * 44)
    await button(page, "Next").click()
    await expect(tasks).to_have_count(10)
    await tasks.filter(has_text="disputed").click()
    await expect(page.locator("#job-title")).to_contain_text("case/59")
    await page.go_back()
    await expect(tasks.last).to_be_focused()
    await expect(tasks.last).to_be_in_viewport()
    await page.get_by_label("Show tasks").select_option("failed")
    await page.get_by_label("Find a task").fill("case/1")
    await page.reload()
    await expect(tasks).to_contain_text(["case/14"])
    await expect(tasks).to_have_count(1)
    assert batch in page.url

    sends = page.locator("#outbound tbody tr")
    for count in (60, 70):
        await button(page, "Show older sends").click()
        await expect(sends).to_have_count(count)
    await expect(sends.last).to_contain_text("Write sent_0()")
    await page.get_by_label("Sent to").select_option("mini")
    await page.get_by_label("Sent for the task").fill("sent_1")
    await expect(sends).to_contain_text([f"sent_{number}(" for number in (19, 17, 15, 13, 11, 1)])
    await expect(sends).to_have_count(6)

    await page.goto(f"{node.url}/dashboard/#job={review}")
    await expect(page.locator(".diff")).to_be_visible()
    await page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
    await expect(page.locator(".diff .line").first).to_be_visible()
    assert await cut_off(page) == []


async def test_a_review_shows_its_findings_and_its_diff_file_by_file(lan_cluster, visit):
    node = lan_cluster.add("laptop", api=FIXED_PORT)
    with history_in(node.home) as history:
        review = add_review(history)
    page = (await visit(node.start())).page
    await page.goto(f"{node.url}/dashboard/#job={review}")
    await expect(status(page)).to_have_text("Ran, not proven")
    await expect(page.locator("main")).not_to_contain_text("no checks")
    files = ["schema.sql +1 \N{MINUS SIGN}1", f"{MARKUP}.py (new) +1", "gone.py (deleted)", "long.py +2,000"]
    await expect(page.locator(".diff summary")).to_contain_text(files)
    await expect(page.locator(".findings li")).to_contain_text(["high long.py:900", f"low elsewhere.py{MARKUP}"])
    await page.get_by_text("Shown by a test that passes on the old code").click()
    await expect(page.locator(".findings details")).to_contain_text(f"assert mean([]) == 0  # {MARKUP}")
    await expect(page.locator(".findings details")).to_have_count(1)
    await button(page, "long.py:900").click()
    await expect(page.locator(".line:focus")).to_have_text("+line 900")
    await page.get_by_role("button", name="lines left").click()
    await expect(page.locator(".line").last).to_have_text("+line 2000")
    await page.get_by_text("schema.sql").click()
    await expect(page.locator('.diff-file:first-of-type [data-line="7"]')).to_have_text("+++ counter")

    # Other sections show a Result in the same way.
    mount = """async job => {
        const body = (await import("./sections.js")).addSection({ id: "mine", title: "Mine", before: "stats" });
        (await import("./result.js")).showResult(body, job);
    }"""
    await page.evaluate(mount, job := json.load(node.jobs(f"/{review}")))
    await expect(page.get_by_role("region", name="Mine").locator(".diff summary")).to_contain_text(files)

    # The snapshots are given by hand, since no peer of another version is running.
    own = node.call("status")
    peer = own | {"id": "2", "name": "old", "online": True, "version": "0.0.9", "warnings": [f"Too old. {MARKUP}"]}
    paused = job | {"status": "queued", "paused": True}
    draw = """async ([node, jobs]) => {
        const { deliverSnapshot } = await import("./sections.js");
        deliverSnapshot("node", node);
        deliverSnapshot("jobs", jobs);
        return ["#mesh-nodes", "#mesh-advice", "#job-list .badge"].map(at => document.querySelector(at).textContent);
    }"""
    jobs = {"attention": [], "active": [paused], "recent": [], "counts": {}}
    cards, advice, tag = await page.evaluate(draw, [own | {"peers": [peer]}, jobs])
    assert "0.0.9" in cards and f"old: Too old. {MARKUP}" in advice and tag == "Paused"
    await expect(page.locator("main img, main b")).to_have_count(0)
