"""Runs the answers that pass on inputs beyond the checks. Nothing here can change a verdict."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from edgecoder.core import codec
from edgecoder.privacy.redactor import Redactor
from edgecoder.solver.behaviour import Behaviour, Facet
from edgecoder.solver.inputs import MOST_SEEDS, inputs_like
from edgecoder.solver.parsed_task import ParsedTask
from edgecoder.solver.verifier import Verifier
from edgecoder.solver.vote import Inputs, PassingAnswer, Vote, count_votes


class Comparer:
    """Each answer costs one sandbox run, and the first costs one more, which shows what the checks call."""

    def __init__(self, parsed: ParsedTask, verifier: Verifier) -> None:
        self._parsed, self._verifier = parsed, verifier
        self._inputs: Inputs | None = None
        self._behaviours: dict[str, Behaviour] = {}

    async def vote(self, answers: Sequence[PassingAnswer]) -> Vote:
        try:
            return await self._vote(answers)
        except Exception:  # the answers have passed, and must not be lost for want of a comparison
            logging.getLogger(__name__).exception("The answers could not be compared")
            self._inputs = Inputs()
            return count_votes(answers)

    async def _vote(self, answers: Sequence[PassingAnswer]) -> Vote:
        if self._inputs is None and answers:
            self._inputs = await self._make_inputs(answers[0].code)
        if self._inputs and self._inputs.beyond and len(answers) > 1:
            await asyncio.gather(*map(self._observe, {answer.code for answer in answers} - self._behaviours.keys()))
        return await asyncio.to_thread(self._count, answers)

    def _count(self, answers: Sequence[PassingAnswer]) -> Vote:
        vote = count_votes(answers, self._behaviours, self._inputs)
        # An answer that holds a secret may give part of it as an outcome, which must not become a check either.
        if vote.agreement.disputes and len(self._without_secrets([each.code for each in answers])) < len(answers):
            return replace(vote, agreement=replace(vote.agreement, disputes=[]))
        return vote

    def _without_secrets(self, texts: list[str]) -> list[str]:
        task, redactor = self._parsed.task, Redactor()
        redacted = redactor.redact([task.text, *task.tests, *texts])[1 + len(task.tests) :]
        has_secrets = redactor.counts["secrets"]
        return [text for text, after in zip(texts, redacted, strict=True) if text == after or not has_secrets]

    async def _make_inputs(self, code: str) -> Inputs:
        if not self._parsed.suite.total:
            return Inputs()
        _, reports = await self._verifier.run_harness(code, records=True)
        sources = [str(report["call"]) for report in reports if isinstance(report, dict) and "call" in report]
        return await asyncio.to_thread(self._inputs_from, sources)

    def _inputs_from(self, sources: list[str]) -> Inputs:
        task, syntax = self._parsed.task, self._parsed.language.solve.calls
        # A varied secret would not be known for one, and could reach a peer in a check that the user picks.
        safe = self._without_secrets(sources)
        calls = [call for call in map(syntax.read, safe) if call and call.name in self._parsed.targets]
        seeds = calls[:: 1 + len(calls) // MOST_SEEDS]
        checked = tuple(dict.fromkeys(map(syntax.write, seeds)))
        return Inputs(
            checked, tuple(call for call in inputs_like(seeds, task.text, syntax.write) if call not in sources)
        )

    async def _observe(self, code: str) -> None:
        assert self._inputs
        calls = [*self._inputs.checked, *self._inputs.beyond]
        _, reports = await self._verifier.run_harness(code, calls=calls)
        behaviour: dict[str, dict[str, Facet]] = {}
        for report in reports:
            match report:
                case {"is_unstable": True}:
                    behaviour.clear()
                    break
                case {"index": int(index), "facets": facets}:
                    with suppress(ValueError, IndexError):
                        behaviour[calls[index]] = codec.load(dict[str, Facet], facets)
        self._behaviours[code] = behaviour
