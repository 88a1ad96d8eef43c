"""Tells whether a model does better in a free tool loop than in a fixed workflow."""

from edgecoder.core.config import ModelConfig
from edgecoder.models.engines.base import parameters_in
from edgecoder.models.families import Families
from edgecoder.models.offer import Offer

# SWE-Gym measured Qwen2.5-Coder 7B on SWE-bench Lite: 7% in a workflow, and 1% as an agent.
_CAPABLE_PARAMETERS = 20e9
_LEAST_WINDOW = 8192


def is_capable(offer: Offer, families: Families) -> bool:
    if offer.tier != "coordinator" or "tools" not in offer.abilities or offer.context < _LEAST_WINDOW:
        return False
    # A node of the first release does not say the size. A coordinator whose size nobody knows is not held back.
    parameters = offer.parameters or parameters_in(offer.name)
    if (agent := families.identify(ModelConfig(name=offer.name))[1].agent) is not None:
        return agent
    return parameters is None or parameters >= _CAPABLE_PARAMETERS
