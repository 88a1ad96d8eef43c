"""What a node can do beyond the first release. Each node lists its features in its heartbeats.

A version number would not do: it says nothing of a build from between two releases.
"""

from collections.abc import Collection

# Each feature has the warning about a peer that lacks it. A name is part of the peer protocol.
FEATURES = {
    "drafts": "It is too old to build on the earlier answer in `solve --continue`, so it writes a new one.",
    "call_deltas": "It is too old to stream a tool call, so an editor sees nothing until the call is whole.",
    "usage": "It is too old to count what its models do for `edgecoder usage`.",
    "traces": "It is too old to send traces, so they lack its generations and sandbox runs.",
}


def warnings_about(features: Collection[str]) -> list[str]:
    return [warning for name, warning in FEATURES.items() if name not in features]
