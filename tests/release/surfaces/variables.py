"""The environment variables, by what each one does."""

from contextlib import closing

from aiohttp import web

from tests.release import work
from tests.release.user import command, printed
from tests.rig.scripted import ScriptedOllama, Server


def observe(facts, cluster):
    node = cluster.add("laptop")
    (node.home / "config.toml").unlink()
    _home(facts, node, cluster.folder)
    with closing(ScriptedOllama("coder:3b", work.small)) as ollama:
        _ollama(facts, node, ollama.url)
    _hub(facts, node, cluster.folder)


def _home(facts, node, folder):
    for name, value in {"set": str(folder / "chosen"), "empty": ""}.items():
        before = set(folder.rglob("identity.pem"))
        printed(command(node, "node", "new-identity", "--json", EDGECODER_HOME=value))
        made = set(folder.rglob("identity.pem")) - before
        facts.note(f"EDGECODER_HOME {name}", *(f"is {path.parent.relative_to(folder)}" for path in made))


def _ollama(facts, node, url):
    for variable, value in {
        "OLLAMA_HOST": url.removeprefix("http://"),
        "OLLAMA_EDGE_MODEL": "coder:3b",
        "OLLAMA_COORDINATOR_MODEL": "coder:3b",
        "OLLAMA_CONTEXT_LENGTH": "4096",
    }.items():
        models = printed(command(node, "models", "list", "--json", **{"OLLAMA_HOST": url, variable: value}))
        facts.note(variable, *("gives {name}, {tier}, with {context} tokens".format(**model) for model in models))


def _hub(facts, node, folder):
    async def refuse(request):
        facts.note("HF_ENDPOINT", "is asked")
        facts.note("HF_TOKEN", f"is sent as {request.headers.get('Authorization')}")
        raise web.HTTPNotFound

    with closing(Server([web.get("/{path:.*}", refuse)])) as hub:
        for name, value in {"set": str(folder / "shared"), "empty": ""}.items():
            before = set(folder.rglob("owner/repo"))
            variables = {"HF_ENDPOINT": hub.url, "HF_TOKEN": "sample", "EDGECODER_MODELS": value}
            command(node, "models", "pull", "hf:owner/repo", **variables)
            made = set(folder.rglob("owner/repo")) - before
            facts.note(f"EDGECODER_MODELS {name}", *(f"fills {path.relative_to(folder)}" for path in made))
