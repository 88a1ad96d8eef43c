"""The page as a whole: signing in, the keyboard, themes, and awkward sizes."""

import json
import re
from contextlib import closing

from playwright.async_api import expect

from tests.dashboard.test_jobs import NEVER, TASK, status
from tests.rig.browser import button, sign_in
from tests.rig.scripted import in_turn
from tests.solver.test_cascade import RIGHT, TEST

OVERFLOWS = "document.documentElement.scrollWidth > innerWidth"


async def tab_to(page, target):
    for _ in range(60):
        if await target.evaluate("element => element === document.activeElement"):
            return
        await page.keyboard.press("Tab")
    raise AssertionError(f"Tab never reaches {target}")


async def test_a_code_signs_in_once_and_leaves_the_address_bar(laptop, visit):
    node = laptop(in_turn(RIGHT))
    opened = await visit(node, signed_in=False)
    page, opened.expected_errors = opened.page, ("status of 401",)
    await page.goto(f"{node.url}/dashboard/")
    await expect(page.locator("#signed-out")).to_be_visible()
    url = await sign_in(page, node)
    assert "code" not in page.url

    await page.evaluate("localStorage.setItem('edgecoder.key', 'stale')")
    await page.reload()
    await expect(page.locator("#sign-in-problem")).to_contain_text("no longer valid")
    async with page.expect_response("**/v1/dashboard/session") as exchange:
        await page.goto(url)
    assert (await exchange.value).status == 401
    await expect(page.locator("#board")).to_be_hidden()


async def test_the_keyboard_is_enough_and_updates_leave_the_focus_alone(laptop, visit):
    node = laptop(lambda prompt: NEVER)
    page = (await visit(node, color_scheme="dark")).page
    await expect(page.locator("html")).to_have_css("color-scheme", "dark")
    await tab_to(page, button(page, "Dark theme"))
    await page.keyboard.press("Space")
    await expect(page.locator("html")).to_have_css("color-scheme", "light")

    for field, text in (("#task", TASK), ("#checks", TEST)):
        await tab_to(page, page.locator(field))
        await page.keyboard.type(text)
    await page.keyboard.press("Control+Enter")
    await expect(status(page)).to_have_text("Running")
    row = page.locator("#job-list .job-row")
    await tab_to(page, row)
    node.jobs(f"/{page.url.split('=')[1]}/cancel", {}).close()
    await expect(page.get_by_role("list", name="Recent")).to_contain_text("Cancelled")
    await expect(row).to_be_focused()

    node.model.script = in_turn(RIGHT)
    await page.keyboard.press("Enter")
    await expect(page.locator("#job-title")).to_be_focused()
    await tab_to(page, button(page, "Retry"))
    await page.keyboard.press("Enter")
    await expect(status(page)).to_have_text("Verified")


async def test_nothing_is_polled(laptop, visit):
    node = laptop(in_turn(RIGHT))
    opened = await visit(node, signed_in=False)
    # The page's timers run only when told to, so the speed of the machine cannot matter.
    await opened.page.clock.install(time=0)
    await opened.page.clock.pause_at(86_400)
    await sign_in(opened.page, node)
    for count in (1, 2, 3):
        node.solve(TASK, TEST)
        await expect(opened.page.locator("#job-list .badge")).to_have_text(["Verified"] * count)
        await opened.page.clock.run_for(6000)
    calls = [url.removeprefix(node.url) for url in opened.requests if "/v1/" in url]
    assert calls == ["/v1/dashboard/session", "/v1/events?range=day"]


async def test_a_huge_task_and_forty_peers_fit_a_narrow_window(laptop, visit):
    node = laptop(lambda prompt: NEVER)
    page = (await visit(node, viewport={"width": 360, "height": 740})).page
    text = "W" * 500 + "\n" + "Write add(a, b), with care.\n" * 35_000
    with closing(node.jobs("", {"task": text})) as submitted:
        await page.goto(f"{node.url}/dashboard/#job={json.load(submitted)['id']}")
    await page.get_by_text("The task and its checks").click()
    await page.get_by_role("button", name=re.compile("more characters")).click()
    assert await page.locator("[data-kind=submitted] pre").text_content() == text

    # Forty daemons are too many to start, so the picture is given copies of this node's own description.
    own = node.call("status")
    peers = [
        own | {"id": str(at), "name": f"{at:W<63}", "online": at % 5 > 0, "tier": ("edge", "coordinator")[at % 2]}
        for at in range(40)
    ]
    draw = f"""async node => {{
        (await import("./mesh.js")).showMesh(node);
        return [document.querySelectorAll(".node").length, {OVERFLOWS}];
    }}"""
    assert await page.evaluate(draw, own | {"peers": peers}) == [41, False]


async def test_the_tokenizer_and_the_event_parser_lose_nothing(laptop, visit):
    page = (await visit(laptop(in_turn(RIGHT)))).page
    tokenize = """async ([source, language]) =>
        (await import("./tokenizer.js")).tokenize(source, language).map(({ kind, text }) => [kind, text])"""
    tokens = await page.evaluate(tokenize, ["const a = /['/]/.test(`x`) / 2; // it's", "javascript"])
    assert [text for kind, text in tokens if kind != "plain"] == ["const", "/['/]/", "test", "`x`", "2", "// it's"]
    for language in ("python", "javascript", "typescript"):
        for piece in ('"\\', "'''\\", "/*", "(/[", " ", "😀"):
            source = piece * 100_000
            assert "".join(text for _, text in await page.evaluate(tokenize, [source, language])) == source

    parse = """async text => {
        const events = [];
        [...text].forEach((await import("./stream.js")).eventParser((...event) => events.push(event)));
        return events;
    }"""
    stream = ': waiting\n\nid: 7\nevent: notice\ndata: {"a": "b: c"}\n\nevent: cut\ndata: {'
    assert await page.evaluate(parse, stream) == [["notice", {"a": "b: c"}, "7"]]
