# The image that JavaScript candidates run in. BASE needs node and coreutils' timeout.
ARG BASE=node:22-slim
FROM ${BASE}

USER 65534:65534
WORKDIR /scratch
