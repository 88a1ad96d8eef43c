"""How much a reviewing model may say. A small one runs on to any limit, and each guess costs a test."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReviewLimits:
    findings: int  # in one reply
    reply_tokens: int
    test_tries: int  # for one finding


USUAL = ReviewLimits(findings=12, reply_tokens=4096, test_tries=2)
ON_THE_EDGE = ReviewLimits(findings=3, reply_tokens=600, test_tries=1)
