"""Carries a span's ids to a peer, in the form of the W3C's `traceparent` header."""

import re

from edgecoder.core.spans import SpanIds

_FORM = re.compile(r"00-([0-9a-f]{32})-([0-9a-f]{16})-[0-9a-f]{2}")


def traceparent_of(ids: SpanIds) -> str:
    return f"00-{ids.trace}-{ids.span}-01" if ids.span else ""


def parent_in(traceparent: str, trace: str) -> SpanIds:
    """A peer that is not tracing still names its job's trace, so our spans for one job stay together."""
    found = _FORM.fullmatch(traceparent)
    return SpanIds(*found.groups()) if found else SpanIds(trace)
