# The image that Python candidates run in. BASE needs python3 and coreutils' timeout.
ARG BASE=python:3.12-slim
FROM ${BASE}

# The official images ship no bytecode, and compiling on every run would use up the time limit.
RUN (python3 -c "import pytest" 2>/dev/null || python3 -m pip install --no-cache-dir "pytest==9.*") \
 && python3 -c "import compileall, sysconfig; compileall.compile_dir(sysconfig.get_path('stdlib'), quiet=2)"

USER 65534:65534
WORKDIR /scratch
