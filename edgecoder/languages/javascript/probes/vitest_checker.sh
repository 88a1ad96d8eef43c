#!/bin/sh
# The type checker for `vitest --typecheck`, which would keep its cache in vitest's own folder. That is read-only here.
exec "$(command -v vue-tsc || echo tsc)" "$@" --tsBuildInfoFile "$TMPDIR/vitest.tsbuildinfo"
