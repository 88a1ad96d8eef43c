# A node. Build it from the top of the checkout: docker build -f docker/node.Dockerfile .
# Candidates run in the native sandbox, so the container needs no privileges and no Docker socket.
ARG BASE=python:3.12-slim
FROM ${BASE}

RUN apt-get update && apt-get install -y --no-install-recommends nodejs && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml constraints.txt README.md /source/
COPY edgecoder /source/edgecoder
# The official images ship no bytecode, and compiling on every run would use up a candidate's time.
RUN python3 -m venv /opt/edgecoder \
 && /opt/edgecoder/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source[otel]" \
 && python3 -c "import compileall, sysconfig; compileall.compile_dir(sysconfig.get_path('stdlib'), quiet=2)" \
 && rm -r /source \
 && install -d -o 10001 -g 10001 -m 700 /state

ENV PATH=/opt/edgecoder/bin:$PATH EDGECODER_HOME=/state
USER 10001:10001
VOLUME /state
ENTRYPOINT ["edgecoder"]
CMD ["node", "start"]
