# EdgeCoder with aider, Qwen Code, Gemini CLI and opencode. Build it from the top of the checkout:
#   docker build -f docker/agents.Dockerfile -t edgecoder-agents .
# docs/outside-agents.md says how to run it. The base must be Debian, with Node 22 and with Python 3.11 or 3.12 in apt.
ARG BASE=node:22-bookworm-slim
FROM ${BASE}

RUN apt-get update \
 && apt-get install -y --no-install-recommends bubblewrap ca-certificates git openssh-client python3 python3-venv \
 && rm -rf /var/lib/apt/lists/*

RUN npm install --global --no-audit --no-fund @qwen-code/qwen-code@0.24.4 @google/gemini-cli@0.72.0 opencode-ai@1.19.5 \
 && npm cache clean --force \
 && python3 -m venv /opt/aider \
 && /opt/aider/bin/pip install --no-cache-dir aider-chat==0.86.2 \
 && ln -s /opt/aider/bin/aider /usr/local/bin/aider

COPY pyproject.toml constraints.txt README.md /source/
COPY edgecoder /source/edgecoder
RUN python3 -m venv /opt/edgecoder \
 && /opt/edgecoder/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source \
 && ln -s /opt/edgecoder/bin/edgecoder /usr/local/bin/edgecoder \
 && rm -r /source \
 && install -d -m 1777 /state

# It runs under the user's own id, so that it can write the branch into their repository.
ENV EDGECODER_HOME=/state HOME=/tmp
USER 10001:10001
WORKDIR /project
ENTRYPOINT ["edgecoder"]
CMD ["agents", "list"]
