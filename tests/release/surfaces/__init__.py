"""Each module looks at one public surface. The same code records the release and checks today's."""

from importlib import import_module

from tests.release.facts import Facts
from tests.release.user import private_cluster

SURFACES = ("flags", "settings", "variables", "library", "commands", "routes")


def observe(name, folder):
    facts = Facts()
    with private_cluster(folder) as cluster:
        import_module(f"{__name__}.{name}").observe(facts, cluster)
    return facts
