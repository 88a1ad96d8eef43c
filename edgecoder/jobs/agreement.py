"""Says in one sentence how a job's answers compare, for the terminal, a receipt and an editor."""

from edgecoder.core.task import Agreement
from edgecoder.core.text import plural


def describe_agreement(agreement: Agreement) -> str:
    """Return nothing if no answer passed, or if the Result is from a release that did not compare answers."""
    answers = f"{plural(agreement.answers, 'answer')} from {plural(agreement.models, 'model')}"
    if agreement.status == "agreed":
        return f"{answers} agree on {plural(agreement.inputs, 'input')} beyond the checks."
    if agreement.status == "disputed":
        return f"{answers} pass the checks, but differ on other inputs."
    return "There is no second opinion on this answer." if agreement.answers else ""
