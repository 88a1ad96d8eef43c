import asyncio
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from edgecoder.cli.common import AsJson, ConfigFile, one_line, print_result, read_input
from edgecoder.cli.solve import Python
from edgecoder.core.task import Agreement, CheckCount, Options, Verdict
from edgecoder.core.text import plural
from edgecoder.jobs.agreement import describe_agreement

_STANDINGS = {
    "self": "this node",
    "member": "a member of your mesh",
    "former_member": "a node that is no longer in your mesh",
    "unknown": "a key that this node does not know, so the name is only its own claim",
}


def _outcome(verdict: Verdict, checks: CheckCount) -> str:
    return f"{verdict}, {checks.passed} of {plural(checks.total, 'check')} passed."


def _claimed_agreement(agreement: Agreement | None) -> list[str]:
    if agreement is None or not (sentence := describe_agreement(agreement)):
        return []
    inputs = "".join(f" One is {dispute.call}." for dispute in agreement.disputes[:1])
    return [f"On the signer's word alone: {sentence}{inputs}"]


def verify(
    receipt: Annotated[Path, typer.Argument(help="From `edgecoder jobs receipt`; - for standard input.")],
    python: Python = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Check a receipt. Says who signed it, and runs its checks again in this machine's sandbox."""
    from edgecoder.cli.checking import check_code, verdict_of
    from edgecoder.cli.display import Display
    from edgecoder.core.config import home, load_config
    from edgecoder.jobs import receipts
    from edgecoder.sandbox.choose import Sandboxes
    from edgecoder.solver.parsed_task import parse_task

    signed = receipts.read_receipt(read_input(receipt, receipts.MAX_RECEIPT_BYTES))
    standing, name = receipts.standing_of(signed.node, home())

    sandboxes, interpreter = Sandboxes(load_config(config).sandbox), Options(python=python).anchored().python
    with Display() as display:
        checked, notes = asyncio.run(check_code(signed.code, parse_task(signed.task), sandboxes, interpreter, display))
    verdict = verdict_of(checked)
    agrees = (verdict, checked.checks) == (signed.verdict, signed.checks)
    lines = [
        f"The signature is good. Signed by {name} ({signed.node.id[:12]}): {_STANDINGS[standing]}.",
        f"Task: {one_line(signed.task.text)[:100]}",
        f"Written by {signed.solved_by.model} on {signed.solved_by.node}, at {signed.finished}.",
        f"It says: {_outcome(signed.verdict, signed.checks)}",
        *_claimed_agreement(signed.agreement),
        f"Run again here: {_outcome(verdict, checked.checks)} {checked.detail}",
        *notes,
        *([] if agrees or verdict is Verdict.UNCHECKED else ["That is not what the receipt says."]),
    ]
    found = {
        "signer": {"id": signed.node.id, "name": name, "standing": standing},
        "claimed": {
            "verdict": signed.verdict,
            "checks": asdict(signed.checks),
            "solved_by": asdict(signed.solved_by),
            "agreement": asdict(signed.agreement) if signed.agreement else None,
        },
        "verdict": verdict,
        "checks": asdict(checked.checks),
        "detail": checked.detail,
        "agrees": agrees,
        "notes": notes,
    }
    print_result(as_json, found, "\n".join(map(one_line, lines)))
    raise typer.Exit(0 if agrees and checked.outcome == "passed" else 1)
