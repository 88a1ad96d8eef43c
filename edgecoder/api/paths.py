"""Matches a route's path as people write it."""

import re


def lenient_pattern(path: str) -> str:
    """People leave `/v1` out of a base URL, double it, or add a slash. Clients do not follow a POST's redirect."""
    steps = re.split(r"/(?![^{]*})", path)
    return "/{base:(?:/|v1/)*}" + "".join(
        f"{step}{{slashes{n}:/{'+' if n < len(steps) else '*'}}}" for n, step in enumerate(steps, 1)
    )
