"""Runs llama.cpp's server for as long as the parent holds this process's standard input open."""

import json
import os
import sys
import threading


def _exit_with_parent() -> None:
    # The pipe closes however the parent ends, SIGKILL included.
    sys.stdin.read()
    os._exit(0)


def main() -> None:
    settings = json.loads(sys.stdin.readline())
    watcher = threading.Thread(target=_exit_with_parent, daemon=True)
    watcher.start()
    to_parent = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)

    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = settings["path"]
    params.n_ctx = settings["context"]
    if settings["embeds"]:
        params.embedding = True
        params.n_batch = params.n_ubatch = settings["context"]  # a text is embedded in one batch
    elif settings["speculates"]:
        params.speculative.types = [xllamacpp.common_speculative_type.COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE]
        # Shorter than llama.cpp's defaults, since on a CPU each wrongly guessed token costs time.
        params.speculative.ngram_simple.size_n = 6
        params.speculative.ngram_simple.size_m = 16
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [settings["key"]]  # other users of this machine can reach loopback too
    params.ui = False
    params.endpoint_slots = False
    params.cache_ram_mib = 512
    params.warmup = False
    params.verbosity = 2
    server = xllamacpp.Server(params)
    print(server.listening_address, file=to_parent, flush=True)
    watcher.join()


if __name__ == "__main__":
    main()
