from edgecoder.core.chat import ChatRequest, Delta, Done, Message
from edgecoder.core.config import Config
from edgecoder.core.events import ignore
from edgecoder.core.task import Budget, Options, Source
from edgecoder.models.pool import Placement
from edgecoder.models.session import ModelSession
from edgecoder.repo.cascade import RepoCascade
from edgecoder.solver.escalation import options_for_repository
from edgecoder.solver.record import TaskRecord


class AnsweredBy:
    def __init__(self, *tiers):
        self.tiers = iter(tiers)

    async def prepare(self, model, emit):
        return []

    async def stream(self, needs, request):
        for event in (Placement(Source("node", "model", next(self.tiers)), "worker", True, ""), Delta("x"), Done()):
            yield event


async def test_a_coordinator_that_stood_in_once_does_not_rule_out_escalating():
    options, tiers = Options(attempts=1), []
    policy = options_for_repository(Config(), options, wants_best_model=False)
    session, record = ModelSession(Budget(), ignore), TaskRecord(ignore)
    cascade = RepoCascade(AnsweredBy("coordinator", "edge"), options, policy, session, record)
    for _ in range(2):
        await cascade.ask(lambda room: ChatRequest((Message("user", "Hi"),)))
        cascade.count_failure()
        tiers.append(cascade.tier)
    assert (tiers, record.escalation_reason) == (["edge", "coordinator"], "attempts_exhausted")
