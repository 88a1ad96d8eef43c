"""Takes the README's picture of the dashboard, from three real daemons on a private LAN.

The models are scripted, so the picture says nothing about any model's skill or speed. The daemons, the sandbox, the
mesh and the redaction are real. Needs root, and chromium, ip and nft on PATH.
"""

import argparse
import asyncio
import sys
import tempfile
from pathlib import Path

from playwright.async_api import expect

from tests.rig.browser import browser_page, find_chromium, sign_in, submit
from tests.rig.lan import lan_problem
from tests.rig.node import Cluster, Node
from tests.rig.scripted import Reply, Script, fenced

# Each task has its checks, and the answer that both models give.
EASY_TASKS = {
    "Write is_even(n)": ("assert is_even(4) and not is_even(7)", "def is_even(n): return n % 2 == 0"),
    "Write shout(text), in capitals": ("", "def shout(text): return text.upper()"),
    "Write mean(numbers)": ("assert mean([1, 2, 6]) == 3", "def mean(numbers): return sum(numbers) / len(numbers)"),
    "Write initials(name)": (
        'assert initials("ab cd") == "ac"',
        'def initials(name): return "".join(word[0] for word in name.split())',
    ),
}
HARD_TASK = "Write clock(seconds), which formats a duration as HH:MM:SS"
HARD_CHECKS = 'assert clock(0) == "00:00:00"\nassert clock(3725) == "01:02:05"\nassert clock(86399) == "23:59:59"'
SLIP = 'def clock(seconds):\n    return f"{seconds // 3600:02}:{seconds // 60:02}:{seconds % 60:02}"'
ANSWER = '''def clock(seconds: int) -> str:
    """Format a duration as HH:MM:SS."""
    minutes, seconds = divmod(seconds, 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours:02}:{minutes:02}:{seconds:02}"'''


def model(for_the_hard_task: str) -> Script:
    def reply(prompt: str) -> Reply:
        code = next((code for task, (_, code) in EASY_TASKS.items() if task in prompt), for_the_hard_task)
        return Reply(fenced(code), spread=0.6)

    return reply


async def take_screenshot(laptop: Node, file: Path) -> None:
    assert laptop.host
    async with browser_page(laptop.host, viewport={"width": 1440, "height": 900}) as page:
        await sign_in(page, laptop)
        await page.get_by_label("Period", exact=True).select_option("hour")
        await submit(page, HARD_TASK, HARD_CHECKS)
        await expect(page.locator(".verdict")).to_contain_text("Verified")
        await expect(page.locator("#stats")).to_contain_text(f"of {len(EASY_TASKS) + 1} tasks")
        await expect(page.locator("#mesh-nodes")).not_to_contain_text("busy")
        await page.screenshot(path=file, full_page=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("docs/dashboard.png"))
    file = parser.parse_args().out
    if problem := lan_problem() or (None if find_chromium() else "Chromium is not on PATH"):
        sys.exit(f"Cannot run: {problem}.")
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder), on_lan=True) as cluster:
        laptop = cluster.add("laptop", model(SLIP), solve={"attempts": 1, "samplers": 0})
        gpu = cluster.add("gpu-box", None, model(ANSWER), node={"slots": 4})
        cluster.form(gpu, laptop, cluster.add("mini-pc", model(SLIP), node={"slots": 2}))
        for task, (checks, _) in EASY_TASKS.items():
            laptop.solve(task, *filter(None, [checks]))
        asyncio.run(take_screenshot(laptop, file))


if __name__ == "__main__":
    main()
